"""The exact search for an assignment that the greedy walk missed."""

from placeable_plugin.core.walk.packing.backtracking import backtrack
from placeable_plugin.core.walk.packing.bounds import impossible
from placeable_plugin.core.walk.packing.model import build
from placeable_plugin.core.walk.packing.problem import (
    Apart,
    Budget,
    Key,
    Kind,
    Limit,
    Option,
    Problem,
    Result,
    Together,
)
from placeable_plugin.core.walk.packing.refilling import refill
from placeable_plugin.core.walk.packing.survey import survey

__all__ = [
    "STEPS",
    "Apart",
    "Key",
    "Kind",
    "Limit",
    "Option",
    "Problem",
    "Result",
    "Together",
    "search",
]

STEPS = 31_000_000

# The most options, of all kinds together, that the search works with. An option
# counts once more for every three limits on it.
_OPTIONS = 80_000
# The part of the steps that backtracking gets. Refilling gets the rest.
_BACKTRACKING = 0.1


def search(problem: Problem, steps: int = STEPS) -> Result:
    """Place every member, prove that impossible, or give up after ``steps``.

    The bounds always run, so with no steps this is a cheap test for impossible sets.
    """
    budget = Budget(steps)
    members = sum(kind.count for kind in problem.kinds)
    assignment: list[list[Option]] = [[] for _ in problem.kinds]
    if not members:
        return Result(assignment, proven=True)

    # A kind with more options than the set has members is seldom the trouble,
    # so the first look reads no further than that.
    limited = sum(len(limit.kinds) for limit in problem.limits)
    most = _OPTIONS // (len(problem.kinds) + limited // 3) + 1
    for depth in sorted({min(members + 1, most), most}):
        surveyed = survey(problem, depth, budget)
        if impossible(surveyed, budget):
            return Result(None, proven=True)
        if not surveyed.cut:
            break
    if not budget.lasts():
        return Result(None, proven=False)

    model = build(surveyed, budget)
    packing, proven = backtrack(model, budget.split(_BACKTRACKING))
    if packing is None and not proven:
        packing = refill(model, budget)
    if packing is None:
        return Result(None, proven)
    for piece, way in packing:
        for index, option in zip(piece.kinds, way.options, strict=True):
            assignment[index].append(option)
    return Result(assignment, proven=True)
