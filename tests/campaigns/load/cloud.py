"""What the campaigns' clouds and command lines have in common."""

import contextlib
import pathlib
import tempfile

OPTIONS = ("placeable.upkeep_interval=2",)


def add_arguments(parser):
    parser.add_argument("--seed", type=int, default=0, help="(default: 0)")
    parser.add_argument(
        "--dir", help="keep the cloud's logs and databases here (default: discard them)"
    )


@contextlib.contextmanager
def directory(kept=None):
    with tempfile.TemporaryDirectory(prefix="placeable-campaign-") as scratch:
        yield pathlib.Path(kept or scratch)


def add_flavor(sandbox, cpus):
    """Make a flavor with 2 GB for each vCPU, and return its id."""
    name = f"cpus-{cpus}"
    body = {"id": name, "name": name, "vcpus": cpus, "ram": 2048 * cpus, "disk": 1}
    sandbox.caller("admin").compute.post("/flavors", {"flavor": body}).ok()
    return name


def set_status(sandbox, host, status):
    """Enable or disable a host, and return the response."""
    query = "SELECT uuid FROM services WHERE host = :host AND deleted = 0"
    ((service,),) = sandbox.sql("nova_cell1", query, host=host)
    admin = sandbox.caller("admin").compute
    return admin.put(f"/os-services/{service}", {"status": status})
