"""Compares what a project holds or asks for with Nova's quota figures."""

import collections
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from placeable_plugin.core.model import resources
from placeable_plugin.core.model.claim import Booked
from placeable_plugin.core.model.refusal import Refusal, Stage
from placeable_plugin.core.model.shape import Shape


@dataclass(frozen=True)
class Allowance:
    limit: int
    used: int


#: By ``instances``, ``cores``, ``ram``, resource class or `group_key`. What is
#: unlimited is left out.
Quota = dict[str, Allowance]
Cost = collections.Counter[str]


def group_key(group: str) -> str:
    return f"server_group_members:{group}"


def of_size(size: Mapping[str, int], servers: int) -> Cost:
    sums = resources.dimensions(size)
    return Cost(
        {**size, "instances": servers, "cores": sums["cpus"], "ram": sums["memory"]}
    )


def of_server(shape: Shape) -> Cost:
    if shape.step_cost is not None:
        return Cost(shape.step_cost)
    # Legacy quota counts the flavor's figures, whatever Placement is asked for.
    cost = of_size(shape.size, servers=1)
    cost["cores"], cost["ram"] = shape.flavor.cpus, shape.flavor.memory
    if shape.group:
        cost[group_key(shape.group)] = 1
    return cost


def of_holds(holds: Iterable[Booked]) -> Cost:
    """An available hold costs a server. A consumed one costs what is left of it."""
    cost = Cost()
    for item in holds:
        if item.claim.drain_host:
            continue
        if item.hold.state == "available":
            cost.update(of_server(item.shape))
        else:
            cost.update(of_size(resources.total(item.hold.held), servers=0))
    return cost


def exceeded(quota: Quota, cost: Cost, by: Cost) -> str | None:
    """The first limit that ``cost`` passes, among those that ``by`` adds to."""
    for name, figures in quota.items():
        if by[name] > 0 and figures.used + cost[name] > figures.limit:
            return name
    return None


def refusal(
    quota: Quota, members: Iterable[tuple[int, int, Shape]], spent: Cost | None = None
) -> Refusal | None:
    """Refuse the first (entry, member, shape) that the quota has no place for."""
    cost = Cost(spent)
    for entry, member, shape in members if quota else ():
        own = of_server(shape)
        cost.update(own)
        if name := exceeded(quota, cost, by=own):
            return over(name, entry, member)
    return None


def over(name: str, entry: int = 0, member: int = 0) -> Refusal:
    check = name.partition(":")[0]
    return Refusal(Stage.pre_schedule, check, False, "quota", entry, member)


def surplus(quota: Quota, holds: list[Booked]) -> list[Booked]:
    """The newest available holds, without which the rest would fit the quota."""
    spent, found = of_holds(holds), []
    for item in sorted(holds, key=lambda item: -item.hold.serial):
        cost = of_holds([item])
        if item.hold.state == "available" and exceeded(quota, spent, by=cost):
            spent.subtract(cost)
            found.append(item)
    return found
