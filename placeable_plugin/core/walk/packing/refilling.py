"""Local search: finds tight packings that backtracking would take too long for.

What is placed always obeys every rule. Each move empties a few nodes, refills each
with the most valuable waiting pieces that fit, and is undone if it loses value.
A piece gains value while it waits, so awkward ones displace easy ones in the end.
"""

import random
from collections import defaultdict

from placeable_plugin.core.walk.packing.model import Model, Packing, Way
from placeable_plugin.core.walk.packing.problem import Budget

# The number of a piece, and the way that one copy of it takes.
Pick = tuple[int, Way]

# The most nodes that a move empties, beside one that a waiting piece could use.
_NODES = 3
# How many partial fillings of a node are tried, unless none is complete yet.
_FILLINGS = 20
# What a piece gains in each move that leaves it waiting, as a part of its size.
_GAIN = 0.002
# How far chance may lift a piece in the order in which pieces are tried.
_NOISE = 1.0


def refill(model: Model, budget: Budget) -> Packing | None:
    """Return a packing, or None once the budget is spent."""
    if not all(piece.ways for piece in model.pieces):
        return None
    return _Search(model, budget).run()


class _Search:
    def __init__(self, model: Model, budget: Budget) -> None:
        self._budget = budget
        self._random = random.Random(0)
        self._pieces = model.pieces
        self._loads = list(model.loads)
        self._values = [piece.size for piece in model.pieces]
        self._waiting = [piece.copies for piece in model.pieces]
        self._choices: dict[int, list[Pick]] = defaultdict(list)
        for number, piece in enumerate(model.pieces):
            budget.left -= 10 * len(piece.ways)
            for way in piece.ways:
                self._choices[way.home].append((number, way))
        self._nodes = list(self._choices)
        self._placed: dict[int, list[Pick]] = {}
        self._visited: list[int] = []

    def run(self) -> Packing | None:
        while waiting := [n for n, copies in enumerate(self._waiting) if copies]:
            if not self._budget.lasts():
                return None
            self._budget.left -= 150 + len(self._pieces) + 3 * len(waiting)
            for number in waiting:
                self._values[number] += _GAIN * self._pieces[number].size
            self._move(self._pick(waiting))
        return [
            (self._pieces[number], way)
            for choices in self._placed.values()
            for number, way in choices
        ]

    def _pick(self, waiting: list[int]) -> list[int]:
        choice = self._random.choice
        nodes = [choice(self._pieces[choice(waiting)].ways).home]
        for _ in range(self._random.randint(1, _NODES)):
            # Most nodes of a large cloud are empty, and have nothing to trade.
            nodes.append(choice(choice((self._nodes, self._visited or nodes))))
        return list(dict.fromkeys(nodes))

    def _move(self, nodes: list[int]) -> None:
        before = [each for node in nodes for each in self._placed.get(node, ())]
        self._charge(before, -1)
        fillings = {}
        for node in nodes:
            fillings[node] = self._best_filling(node)
            self._charge(fillings[node], 1)
        after = [each for filling in fillings.values() for each in filling]
        if self._value(after) < self._value(before):
            self._charge(after, -1)
            self._charge(before, 1)
            return
        for node, filling in fillings.items():
            if filling and node not in self._placed:
                self._visited.append(node)
            if filling or node in self._placed:
                self._placed[node] = filling

    def _value(self, choices: list[Pick]) -> float:
        # Sorted, so that rounding never makes the same pieces seem worth less.
        return sum(sorted([self._values[number] for number, _ in choices]))

    def _best_filling(self, node: int) -> list[Pick]:
        """Solve the node's knapsack by a depth-first search that is cut short."""
        values, chance = self._values, self._random.random
        offered = self._fitting(self._choices[node])
        offered.sort(key=lambda choice: values[choice[0]] * (1 + _NOISE * chance()))
        self._budget.left -= 20 + 5 * len(offered)

        best: list[Pick] = []
        best_value = value = 0.0
        path: list[Pick] = []
        stack = [offered]  # at each depth, what is still to be tried, the best last
        tries = _FILLINGS
        while stack[-1] or path:
            if not stack[-1]:
                stack.pop()
                value -= values[path[-1][0]]
                self._charge([path.pop()], -1)
                continue
            if tries <= 0 and best:
                break
            tries -= 1
            path.append(stack[-1][-1])
            value += values[path[-1][0]]
            self._charge(path[-1:], 1)
            further = self._fitting(stack[-1])
            stack[-1].pop()
            stack.append(further)
            if not further and value > best_value:
                best, best_value = list(path), value
        self._charge(path, -1)
        return best

    def _fitting(self, choices: list[Pick]) -> list[Pick]:
        """The choices of which one more could be made now."""
        loads, waiting = self._loads, self._waiting
        self._budget.left -= 10 + 3 * len(choices)
        found = []
        for choice in choices:
            if waiting[choice[0]]:
                for bin_, need, mask in choice[1].charges:
                    if (loads[bin_] + need) & mask:
                        break
                else:
                    found.append(choice)
        return found

    def _charge(self, choices: list[Pick], sign: int) -> None:
        self._budget.left -= 4 + 6 * len(choices)
        for number, way in choices:
            self._waiting[number] -= sign
            for bin_, need, _ in way.charges:
                self._loads[bin_] += sign * need
