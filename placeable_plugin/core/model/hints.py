"""The ``placeable:`` scheduler hints of a create."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields

from placeable_plugin.core.model.affinity import Affinity

PREFIX = "placeable:"
#: The value of ``placeable:hold`` that takes no hold.
NONE = "none"


@dataclass(frozen=True)
class Choice:
    """Which holds a server may take. By default, any whose claim matches it."""

    hold: str | None = None
    #: An id or a name.
    claim: str | None = None

    @property
    def named(self) -> bool:
        """Whether the server must take one of them or fail."""
        return self.claim is not None or self.hold not in (None, NONE)


@dataclass(frozen=True)
class Hints:
    choice: Choice = field(default_factory=Choice)
    affinity: Affinity = field(default_factory=Affinity)

    @classmethod
    def read(cls, hints: Mapping[str, list[str]]) -> "Hints":
        """Read hints in the form in which Nova stores them."""

        def values(name: str) -> list[str]:
            return hints.get(PREFIX + name, [])

        hold, claim = values("hold"), values("claim")
        return cls(
            Choice(hold[0].lower() if hold else None, claim[0] if claim else None),
            Affinity(*(frozenset(values(key.name)) for key in fields(Affinity))),
        )
