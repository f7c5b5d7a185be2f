"""How the shapes that are wanted differ from those that a claim has."""

import collections
import json
from collections.abc import Sequence
from typing import Any, cast

from placeable_plugin.client.resources import Claim
from placeable_plugin.client.shapes import Shape


def canonical(value: Any) -> Any:
    """A shape or a match with its defaults left out and its tags and ids in order."""
    if isinstance(value, dict):
        fields = {key: canonical(item) for key, item in value.items()}
        return {
            key: item
            for key, item in fields.items()
            if item is not False
            and item not in ([], {})
            and (key, item) != ("count", 1)
        }
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return sorted(set(value))
    return [canonical(item) for item in value] if isinstance(value, list) else value


def growth(
    claim: Claim | None, wanted: Sequence[Shape], *, rebook: bool
) -> list[Shape]:
    """The members that need new room, as shapes for a dry run."""
    have: collections.Counter[str] = collections.Counter()
    adopted: set[str] = set()
    if claim is not None:
        kinds = [_kind(shape) for shape in claim.shapes]
        have.update(
            kinds[hold.entry] for hold in claim.holds if not (rebook and hold.displaced)
        )
        adopted = {hold.server_id for hold in claim.holds if hold.server_id}
    grown = []
    for shape in wanted:
        kind = _kind(shape)
        # A running server brings its own room.
        count = shape.get("count", 1) - len(set(shape.get("servers", ())) - adopted)
        kept = min(have[kind], count)
        have[kind] -= kept
        if count > kept:
            fields = {key: item for key, item in shape.items() if key != "servers"}
            # One server's resize or unshelve takes no count, not even 1.
            if "for_server" not in shape:
                fields["count"] = count - kept
            grown.append(cast(Shape, fields))
    return grown


def _kind(shape: Shape) -> str:
    """Equal for shapes whose holds an update keeps."""
    apart = ("count", "servers", "spread")
    kind = {key: item for key, item in canonical(shape).items() if key not in apart}
    return json.dumps(kind, sort_keys=True)
