"""Nova's order of hosts, without filtering all of them.

Nova filters every host, scales each weigher's weights between the lowest and the
highest of those that passed, and sorts by the sum. Only the hosts at the ends of
each scale, and the one on top, decide the winner, so only they are filtered here.
The arithmetic copies ``BaseWeightHandler.get_weighed_objects`` and ``normalize``.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple


class Weights(NamedTuple):
    """One weigher's raw output, in the order of the nodes."""

    raw: Sequence[float]
    multipliers: Sequence[float]
    #: The ends of the scale, where the weigher fixes them.
    low: float | None
    high: float | None


def rank(
    nodes: Sequence[str],
    weighers: Iterable[Weights],
    preference: Sequence[int] | None,
    passes: Callable[[str], bool],
) -> Iterator[str]:
    """Yield the nodes that pass, best first. Equals keep their order."""

    def descending(values: Sequence[object], sign: bool = True) -> Iterator[int]:
        indexes = range(len(nodes))
        key: Callable[[int], float] = values.__getitem__  # type: ignore[assignment]
        # The first usually passes and is all that is wanted, which saves the sort.
        first = (max if sign else min)(indexes, key=key)
        if passes(nodes[first]):
            yield first
        for index in sorted(indexes, key=key, reverse=sign)[1:]:
            if passes(nodes[index]):
                yield index

    if not any(map(passes, nodes)):
        return
    scores = [0.0] * len(nodes)
    for raw, multipliers, low, high in weighers:
        flat = raw.count(raw[0]) == len(raw)
        if (flat and (low == raw[0] or low is high is None)) or not any(multipliers):
            continue
        low = raw[next(descending(raw, False))] if low is None else low
        high = raw[next(descending(raw))] if high is None else high
        if span := float(high) - float(low):
            scores = [
                score + multiplier * ((weight - low) / span)
                for score, weight, multiplier in zip(
                    scores, raw, multipliers, strict=True
                )
            ]
    order = list(zip(preference, scores, strict=True)) if preference else scores
    yield from (nodes[index] for index in descending(order))
