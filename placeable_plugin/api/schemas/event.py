"""The query of a list of events."""

from placeable_plugin.api.schemas.field import PAGE, UUID, object_of

LIST_EVENTS = object_of(claim_id=UUID, server_id=UUID, **PAGE)
