"""Depth-first search: quick on small problems, and able to prove."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from placeable_plugin.core.walk.packing.model import Model, Packing, Piece
from placeable_plugin.core.walk.packing.problem import Budget


def backtrack(model: Model, budget: Budget) -> tuple[Packing | None, bool]:
    """Return a packing or None, and whether that answer is certain."""
    order = [piece for piece in model.pieces for _ in range(piece.copies)]
    loads = list(model.loads)
    families = _families(model)

    def place(piece: Piece, first: int) -> Iterator[int]:
        """Yield each way worth trying, charged for as long as it is tried."""
        tried = set()
        for position in range(first, len(piece.ways)):
            budget.left -= 3
            charges = piece.ways[position].charges
            for bin_, need, mask in charges:
                if (loads[bin_] + need) & mask:
                    break
            else:
                budget.left -= 5
                bin_, need, mask = charges[0]
                likeness = families[bin_], loads[bin_], need, mask, charges[1:]
                if likeness in tried:
                    continue
                tried.add(likeness)
                budget.left -= 15 + 3 * len(charges)
                for bin_, need, _ in charges:
                    loads[bin_] += need
                yield position
                for bin_, need, _ in charges:
                    loads[bin_] -= need

    # A stack of our own: a booking has more members than Python has frames.
    stack = [place(order[0], 0)]
    chosen = [0] * len(order)
    certain = not order[0].cut
    while stack and budget.lasts():
        position = next(stack[-1], None)
        if position is None:
            stack.pop()
            continue
        depth = len(stack)
        chosen[depth - 1] = position
        if depth == len(order):
            return [(p, p.ways[n]) for p, n in zip(order, chosen, strict=True)], True
        piece = order[depth]
        certain = certain and not piece.cut
        # Copies of a piece take ways in order, as permuting them changes nothing.
        stack.append(place(piece, position if piece is order[depth - 1] else 0))
    return None, certain and not stack


def _families(model: Model) -> dict[int, int]:
    """Number the bins so that two with one number and one load can be swapped."""
    uses: dict[int, list[Hashable]] = defaultdict(list)
    for number, piece in enumerate(model.pieces):
        for charges, _ in piece.ways:
            for n, (bin_, need, mask) in enumerate(charges):
                uses[bin_].append((number, need, mask, charges[:n] + charges[n + 1 :]))
    numbers: dict[Hashable, int] = {}
    return {
        bin_: numbers.setdefault(frozenset(use), len(numbers))
        for bin_, use in uses.items()
    }
