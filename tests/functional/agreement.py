"""Asks about a set, really creates it, and compares. The campaign shares it."""

import dataclasses
import re

from tests.functional import asking
from tests.functional.base import HOST


@dataclasses.dataclass(frozen=True)
class Member:
    memory: int
    cpus: int
    zone: str | None = None
    group: str | None = None
    trait: str | None = None


@dataclasses.dataclass(frozen=True)
class Result:
    """What a dry run predicts, or what the creates did."""

    #: Each member's host in request order, or None from the refusal on.
    hosts: list[str | None]
    stage: str | None = None
    shape: int | None = None

    @property
    def fits(self):
        return self.stage is None


class AgreementTestCase(asking.AskingTestCase):
    def start_cloud(self, *nodes):
        self.nodes(*nodes)
        self._flavors = {}

    def predict(self, members):
        shapes = []
        for member in members:
            keys = {
                "flavor": self._flavor(member),
                "availability_zone": member.zone,
                "server_group": member.group,
            }
            shape = {key: value for key, value in keys.items() if value}
            if shapes and shapes[-1] | {"count": 1} == shape | {"count": 1}:
                shapes[-1]["count"] += 1
            else:
                shapes.append(shape | {"count": 1})
        answer = self.detail(*shapes)
        result = Result(
            [member["node"] for member in answer["shapes"]],
            answer.get("stage"),
            answer.get("shape"),
        )
        self.assertEqual(result.fits, answer["fits"], answer)
        return result

    def really_create(self, members):
        """Create the members one by one, largest first, up to the first failure."""
        hosts = [None] * len(members)
        for number, member in sorted(
            enumerate(members), key=lambda pair: (-pair[1].memory, -pair[1].cpus)
        ):
            answer = self.post_server(
                self.tenant_a,
                self._flavor(member),
                member.group and {"group": member.group},
                **({"availability_zone": member.zone} if member.zone else {}),
            )
            server = self.wait(self.admin, answer.ok()["server"])
            if server["status"] != "ACTIVE":
                fault = server["fault"]["message"]
                self.assertStartsWith(fault, "No valid host was found.")
                return Result(hosts, re.search(r"stage=(\w+)", fault)[1], number)
            hosts[number] = server[HOST]
        return Result(hosts)

    def _flavor(self, member):
        key = member.cpus, member.memory, member.trait
        if key not in self._flavors:
            specs = member.trait and {f"trait:{member.trait}": "required"}
            self._flavors[key] = self.flavor(member.cpus, member.memory, 1, specs)
        return self._flavors[key]
