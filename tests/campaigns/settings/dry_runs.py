"""Asks dry runs while a cloud fills, and compares them with the real creates."""

from collections.abc import Iterable, Sequence
from typing import Any

from placeable_plugin.sandbox.site import IMAGE_ID
from tests.campaigns.settings.case import Request
from tests.campaigns.settings.findings import Findings
from tests.campaigns.settings.scene import TOO_MANY, Scene
from tests.campaigns.settings.servers import Outcome


def fill(
    scene: Scene, user: str, request: Request, findings: Findings
) -> list[Outcome]:
    """Fill the cloud. Before each create, ask about one server and about a set."""
    questions = _Questions(scene, user, request, findings)
    created: list[Outcome] = []
    questions.ask(0, (1, 2, TOO_MANY))
    for server in scene.fill(user, request):
        created.append(server)
        if server.host:
            questions.ask(len(created), (1, 2))
    questions.compare(created)
    return created


class _Questions:
    def __init__(
        self, scene: Scene, user: str, request: Request, findings: Findings
    ) -> None:
        self._scene, self._request, self._findings = scene, request, findings
        self._compute = scene.sandbox.caller(user).compute
        self._answers: list[tuple[int, dict[str, Any], dict[str, Any]]] = []

    def ask(self, built: int, counts: Iterable[int]) -> None:
        for number, count in enumerate(counts):
            shape = self._scene.shape(self._request, count)
            # Creates use the plain image, so every second shape may as well name it.
            if (built + number) % 2:
                shape.setdefault("image", IMAGE_ID)
            with self._findings.attempt("fits"):
                sent = self._compute.post(
                    "/os-placeable/placement", {"shapes": [shape]}
                )
                self._answers.append((built, shape, sent.ok()))

    def compare(self, created: Sequence[Outcome]) -> None:
        *placed, refused = created
        for built, shape, answer in self._answers:
            what = f"{shape} after {built} of {len(placed)} servers"
            room = len(placed) - built
            expected = shape["count"] <= room, min(shape["count"], room)
            got = answer["fits"], answer["placed"]
            self._findings.compare("fits", f"(fits, placed) of {what}", expected, got)
            if shape["count"] > room and not answer["fits"]:
                self._findings.compare("stage", what, refused.stage, answer["stage"])
