"""``openstack capacity event list``."""

import argparse
import itertools
from typing import Any

from osc_lib import exceptions
from osc_lib.command import command as osc

from placeable_plugin.client.osc import columns, command, options
from placeable_plugin.core.uuids import is_uuid


def _details(details: dict[str, Any]) -> str:
    return columns.wrapped(columns.pairs(details))


class List(command.Command, osc.Lister):
    """List what happened to claims and holds, and why creates were refused."""

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "--claim", metavar="<claim>", help="Only this claim's events (name or ID)"
        )
        parser.add_argument(
            "--server", metavar="<server>", help="Only this server's (name or ID)"
        )
        parser.add_argument("--long", action="store_true", help="List more fields")
        options.add_listing(parser)

    def take_action(self, parsed_args: argparse.Namespace) -> Any:
        project_id = self.project_id(parsed_args)
        # Events outlive their claims and servers, so an id need not be found.
        claim, server = parsed_args.claim, parsed_args.server
        if claim and not is_uuid(claim):
            if parsed_args.all_projects:
                raise exceptions.CommandError(
                    "--all-projects cannot be given with a claim's name, which is "
                    "unique only in one project. Give --project, or the claim's ID."
                )
            claim = self.find_claim(claim, project_id)
        elif claim and project_id:
            # This raises if the claim is another project's.
            self.capacity.find_claim(claim, project_id=project_id)
        if server and not is_uuid(server):
            server = self.app.client_manager.sdk_connection.compute.find_server(
                server,
                ignore_missing=False,
                details=False,
                all_projects=bool(parsed_args.all_projects or project_id),
            ).id
        events = self.capacity.events(
            claim=claim,
            server_id=server,
            project_id=project_id,
            all_projects=parsed_args.all_projects,
            marker=parsed_args.marker,
            page_size=parsed_args.limit,
        )
        fields: dict[str, Any] = {
            "At": lambda event: event.at,
            "Type": lambda event: event.type,
            "Claim ID": lambda event: event.claim_id,
            "Server ID": lambda event: event.server_id,
            "Details": lambda event: columns.Column(event.details, _details),
        }
        if parsed_args.long:
            fields["ID"] = lambda event: event.id
            fields["Hold ID"] = lambda event: event.hold_id
        if parsed_args.all_projects or parsed_args.long:
            fields["Project ID"] = lambda event: event.project_id
        return columns.table(fields, itertools.islice(events, parsed_args.limit))
