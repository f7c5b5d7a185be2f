"""What happened to a claim, a hold or a create."""

import datetime
from dataclasses import dataclass, field
from typing import Any

from placeable_plugin.core import times


@dataclass(frozen=True)
class Event:
    type: str
    project_id: str
    claim_id: str | None = None
    hold_id: str | None = None
    server_id: str | None = None
    details: dict[str, Any] = field(default_factory=dict)
    #: The ledger sets these.
    id: str | None = None
    at: datetime.datetime | None = None

    def to_dict(self) -> dict[str, Any]:
        """As the API lists it, and as a notification carries it."""
        return {
            "id": self.id,
            "at": self.at and times.iso(self.at),
            "type": self.type,
            "project_id": self.project_id,
            "claim_id": self.claim_id,
            "hold_id": self.hold_id,
            "server_id": self.server_id,
            "details": self.details,
        }
