"""``openstack capacity hold list``."""

import argparse
from collections.abc import Callable
from typing import Any

from osc_lib.command import command as osc

from placeable_plugin.client import Hold
from placeable_plugin.client.osc import columns, command, given, options

#: Columns that are empty for a plain hold, and so are left out if all holds are plain.
_UNUSUAL: dict[str, Callable[[Hold], columns.Column]] = {
    "Other Resources": lambda hold: columns.Column(
        columns.other_resources(hold), columns.pairs
    ),
    "For Server": lambda hold: columns.Column(hold.for_server, str),
    "Flag": lambda hold: columns.Column(hold.flag, str),
}


class List(command.Command, osc.Lister):
    """List the holds of a claim."""

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        options.add_claim(parser)
        parser.add_argument("--long", action="store_true", help="List more fields")

    def take_action(self, parsed_args: argparse.Namespace) -> Any:
        holds = self.find_claim(parsed_args.claim, self.project_id(parsed_args)).holds
        fields: dict[str, Any] = {
            "ID": lambda hold: hold.id,
            "State": lambda hold: hold.state,
            "CPUs": lambda hold: hold.cpus,
            "Memory": lambda hold: hold.memory,
            "Disk": lambda hold: hold.disk,
            "Server ID": lambda hold: hold.server_id,
        }
        if any(hold.host for hold in holds) or given.names_column(parsed_args, "Host"):
            fields["Host"] = lambda hold: hold.host
        for heading, get in _UNUSUAL.items():
            wanted = parsed_args.long or given.names_column(parsed_args, heading)
            if wanted or any(get(hold).machine_readable() for hold in holds):
                fields[heading] = get
        if parsed_args.long:
            fields |= {
                "NUMA Cells": lambda hold: columns.lines(hold.numa_cells),
                "Entry": lambda hold: hold.entry,
                "Host ID": lambda hold: hold.host_id,
                "Overbooked": lambda hold: hold.overbooked,
                "Displaced": lambda hold: columns.Column(hold.displaced, columns.pairs),
                "Drains": lambda hold: hold.drains,
            }
        return columns.table(fields, holds)
