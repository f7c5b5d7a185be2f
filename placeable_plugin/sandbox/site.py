"""What one sandbox was asked to be, and where its files and ports are."""

import dataclasses
import json
import pathlib
import re
from collections.abc import Sequence

from placeable_plugin.sandbox.errors import SandboxError

HOST = "127.0.0.1"
# Each service type in the catalog, with the path of its endpoint.
ENDPOINTS = {
    "identity": "/v3",
    "image": "",
    "network": "",
    "placement": "",
    "compute": "/v2.1",
    "block-storage": "/v3",
}
IMAGE_ID = "5a4db0c5-0000-4000-8000-000000000001"
PCI_DEVICE = {"vendor_id": "1b36", "product_id": "0005"}
VIRTUAL_FUNCTION = {"vendor_id": "8086", "product_id": "10ca"}
PHYSICAL_NETWORK = "physnet1"
# In a host's state directory: the uuid of each of its nodes, by name.
UUIDS_FILE = "uuids.json"
# A SQLite database refuses connections while a file with this suffix is beside it.
UNREACHABLE_SUFFIX = ".unreachable"


@dataclasses.dataclass(frozen=True)
class Settings:
    backend: str = "embedded"
    stock: bool = False
    # Each is ``[service/]section.option=value``, as for ``--set``.
    options: Sequence[str] = ()
    cells: int = 1
    # Numbers of processes. More than one needs a backend with a message broker.
    apis: int = 1
    schedulers: int = 1
    placements: int = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "options", tuple(self.options))

    @property
    def deployed(self) -> bool:
        return self.backend == "deployed"

    @property
    def cell_databases(self) -> list[str]:
        return [cell_database(cell) for cell in range(self.cells + 1)]

    @property
    def databases(self) -> list[str]:
        return ["placement", "nova_api", *self.cell_databases]

    @property
    def scheduler_hosts(self) -> list[str]:
        return numbered("scheduler", self.schedulers)

    @property
    def placement_workers(self) -> list[str]:
        return numbered("placement", self.placements)

    @property
    def nova_services(self) -> list[str]:
        apis = numbered("api", self.apis)
        return [*apis, "conductor", *self.scheduler_hosts, "computes"]


def cell_database(cell: int) -> str:
    return f"nova_cell{cell}"


def numbered(name: str, count: int) -> list[str]:
    return [f"{name}-{number}" for number in range(1, count + 1)]


def kind_of(service: str) -> str:
    """A service's name without its number."""
    return re.sub(r"-\d+$", "", service)


@dataclasses.dataclass(frozen=True)
class Site:
    root: pathlib.Path
    settings: Settings
    ports: dict[str, int]
    # Keeps the machine's other users out of the database, broker and controls.
    secret: str
    # Whether each host runs a nova-compute of its own. If not, all share a process.
    compute_processes: bool = False

    RECORD = "sandbox.json"
    DIRECTORIES = ("etc", "data", "log", "run")

    @classmethod
    def load(cls, root: pathlib.Path) -> "Site":
        try:
            record = json.loads((root / cls.RECORD).read_text())
            return cls(root, Settings(**record.pop("settings")), **record)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise SandboxError(f"{root} is not a sandbox: {error}") from None

    def save(self) -> None:
        path = self.root / self.RECORD
        path.touch(0o600)
        record = {key: value for key, value in vars(self).items() if key != "root"}
        path.write_text(json.dumps(record, default=vars, indent=2))

    @property
    def etc(self) -> pathlib.Path:
        return self.root / "etc"

    @property
    def data(self) -> pathlib.Path:
        return self.root / "data"

    @property
    def log(self) -> pathlib.Path:
        return self.root / "log"

    @property
    def run(self) -> pathlib.Path:
        return self.root / "run"

    @property
    def clouds_yaml(self) -> pathlib.Path:
        return self.root / "clouds.yaml"

    @property
    def nodes_json(self) -> pathlib.Path:
        return self.data / "nodes.json"

    def nova_files(self, service: str) -> list[pathlib.Path]:
        """The files that one of Nova's services reads. Later ones take precedence."""
        own = self.etc / f"{service}.conf"
        return [own] if self.settings.deployed else [self.etc / "nova.conf", own]

    def host_state(self, host: str) -> pathlib.Path:
        """The ``state_path`` of a host that has a nova-compute of its own."""
        return self.data / "hosts" / host

    def url(self, service: str) -> str:
        return f"http://{HOST}:{self.ports[service]}{ENDPOINTS.get(service, '')}"
