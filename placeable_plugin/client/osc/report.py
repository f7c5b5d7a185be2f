"""``openstack capacity node list`` and ``headroom list``."""

import argparse
import functools
from typing import Any

from osc_lib import exceptions
from osc_lib.command import command as osc

from placeable_plugin.client.osc import columns, command, given, options
from placeable_plugin.client.resources import Node

_RESOURCES = {"CPUs": "cpus", "Memory": "memory", "Disk": "disk"}
_NONE = {"capacity": 0, "used": 0, "held": 0, "free": 0}


def _room(resource: str, node: Node) -> dict[str, int]:
    if resource in _RESOURCES.values():
        return node[resource]
    return node.other.get(resource, _NONE)


def _bar(resource: str, node: Node) -> columns.Column:
    return columns.Bar(_room(resource, node))


def _amount(resource: str, part: str, node: Node) -> int:
    return _room(resource, node)[part]


def _other(bars: bool, node: Node) -> columns.Column:
    render = columns.bar if bars else columns.pairs
    return columns.Column(
        node.other,
        lambda other: "\n".join(f"{name} {render(other[name])}" for name in other),
    )


def _holder(holder: dict[str, Any]) -> str:
    fields = dict(holder)
    other = fields.pop("other", {})
    return columns.pairs(fields | other)


def _chosen(classes: list[str], nodes: list[Node]) -> dict[str, str]:
    """The heading and key of each resource that gets columns of its own."""
    known = sorted({name for node in nodes for name in node.other})
    for name in classes:
        if name not in known:
            raise exceptions.CommandError(
                f"--resource-class {name}: besides CPUs, memory and disk, the nodes "
                f"have {', '.join(known) or 'nothing'}."
            )
    return {name: name for name in classes} or _RESOURCES


class ListNodes(command.Command, osc.Lister):
    """List each node's used, held and free room (admin only)."""

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "--bars", action="store_true", help=f"Draw the room: {columns.LEGEND}"
        )
        parser.add_argument(
            "--long", action="store_true", help="Also list who holds the room"
        )
        parser.add_argument(
            "--resource-class",
            metavar="<class>",
            action="append",
            default=[],
            help="List this in place of CPUs, memory and disk, such as VGPU or "
            "pci:10de:20b5 (may repeat)",
        )

    def take_action(self, parsed_args: argparse.Namespace) -> Any:
        report = self.capacity.get_resources()
        fields: dict[str, Any] = {"Host": lambda node: node.host}
        nodes = report.nodes
        share_hosts = len({node.host for node in nodes}) < len(nodes)
        if parsed_args.long or share_hosts or given.names_column(parsed_args, "Node"):
            fields["Node"] = lambda node: node.node
        for title, resource in _chosen(parsed_args.resource_class, nodes).items():
            if parsed_args.bars:
                fields[title] = functools.partial(_bar, resource)
                continue
            for part in ("capacity",) * parsed_args.long + ("used", "held", "free"):
                heading = f"{title} {part.title()}"
                fields[heading] = functools.partial(_amount, resource, part)
        has_other = not parsed_args.resource_class and any(n.other for n in nodes)
        if has_other or given.names_column(parsed_args, "Other Resources"):
            fields["Other Resources"] = functools.partial(_other, parsed_args.bars)
        if parsed_args.long or not parsed_args.bars:
            fields["Overbooked"] = lambda node: node.overbooked
        if parsed_args.long:
            fields["Holds"] = lambda node: columns.Column(node.holds, columns.pairs)
            fields["Held By"] = lambda node: columns.lines(node.held_by, _holder)
        if parsed_args.bars and parsed_args.formatter == "table":
            self.tell(columns.LEGEND)
        for host, reason in report.excluded.items():
            self.tell(f"{host} is left out: {reason}")
        return columns.table(fields, nodes)


class ListHeadroom(command.Command, osc.Lister):
    """List how many more servers of each flavor would fit (admin only)."""

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        options.add_project(parser)

    def take_action(self, parsed_args: argparse.Namespace) -> Any:
        flavors = self.capacity.headroom(project_id=self.project_id(parsed_args))
        fields = {
            "ID": lambda flavor: flavor.id,
            "Flavor": lambda flavor: flavor.name,
            "Fits": lambda flavor: flavor.fits,
            "Unfragmented": lambda flavor: flavor.unfragmented,
        }
        uncounted = [flavor for flavor in flavors if flavor.error]
        if uncounted or given.names_column(parsed_args, "Error"):
            fields["Error"] = lambda flavor: columns.Column(flavor.error, str)
        for flavor in uncounted:
            self.tell(f"{flavor.name} could not be counted: {flavor.error}")
        return columns.table(fields, flavors)
