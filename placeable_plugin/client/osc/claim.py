"""``openstack capacity claim ...``."""

import argparse
import itertools
import uuid
from collections.abc import Callable
from typing import Any

from keystoneauth1 import exceptions as auth_exceptions
from openstack import exceptions as sdk_exceptions
from osc_lib import exceptions
from osc_lib.command import command as osc

from placeable_plugin.client import Claim, Refused
from placeable_plugin.client.exceptions import InvalidOption
from placeable_plugin.client.osc import columns, command, options, terms


def _hold(hold: dict[str, Any]) -> str:
    size = f"{hold['cpus']}/{hold['memory']}/{hold['disk']}"
    words = [hold["id"], size, columns.pairs(columns.other_resources(hold))]
    words += [hold["state"], hold.get("host"), hold["server_id"]]
    if hold.get("for_server") not in (None, hold["server_id"]):
        words.append(f"for {hold['for_server']}")
    if hold["displaced"]:
        words.append(f"({hold['displaced']['reason']})")
    if hold["overbooked"]:
        words.append(f"({hold.get('flag', 'overbooked')})")
    return " ".join(filter(None, words))


_FIELDS: dict[str, Callable[[Claim], Any]] = {
    "id": lambda claim: claim.id,
    "name": lambda claim: claim.name,
    "state": lambda claim: claim.state,
    "shapes": lambda claim: columns.shape_lines(claim.shapes),
    "counts": lambda claim: columns.Column(claim.counts, columns.pairs),
    "holds": lambda claim: columns.lines(list(map(dict, claim.holds)), _hold),
    "match": lambda claim: columns.Column(claim.match, columns.pairs),
    "limits": lambda claim: columns.Column(claim.limits, columns.pairs),
    "drain_host": lambda claim: columns.Column(claim.drain_host, str),
    "warnings": lambda claim: columns.lines(claim.warnings, columns.wrapped),
    "expires_at": lambda claim: claim.expires_at,
    "created_at": lambda claim: claim.created_at,
    "updated_at": lambda claim: claim.updated_at,
    "project_id": lambda claim: claim.project_id,
    "user_id": lambda claim: claim.user_id,
}


def _show(claim: Claim) -> tuple[list[str], list[Any]]:
    return list(_FIELDS), [get(claim) for get in _FIELDS.values()]


def _advice(error: Exception, claim_id: str) -> str:
    """What became of a booking that failed for no fault of the request."""
    if getattr(error, "nothing_booked", False):
        return "Nothing was booked."
    return (
        "The claim may have been booked. To be sure that it is, and only once, "
        f"repeat the command with --id {claim_id}"
    )


class _Write(command.Command):
    def warn(self, claim: Claim, args: argparse.Namespace) -> None:
        for warning in claim.warnings:
            self.tell(f"Warning: {self.located(warning, args)}")


class Create(_Write, osc.ShowOne):
    """Book room for a set of servers. Exits 3, booking nothing, if it does not fit."""

    headings = tuple(_FIELDS)

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("name", metavar="<name>", help="The new claim's name")
        terms.add(parser, new=True)
        parser.add_argument(
            "--id",
            metavar="<uuid>",
            help="The claim's ID. The same command with the same ID books only once",
        )
        options.add_project(parser)
        parser.add_argument(
            "--drain-host",
            metavar="<host>",
            help="In place of shapes, book room elsewhere for every server on this "
            "host (admin only)",
        )

    def take_action(self, parsed_args: argparse.Namespace) -> Any:
        if not (parsed_args.shapes or parsed_args.drain_host or parsed_args.limits):
            raise exceptions.CommandError(
                "Give --shape, --shapes-file, --drain-host or --limits."
            )
        claim_id = parsed_args.id or str(uuid.uuid4())
        project_id, shapes = (
            self.project_id(parsed_args),
            options.shapes_of(parsed_args),
        )
        # Apart from the booking, so that a look-up that fails leaves no doubt about it.
        shapes = shapes and self.capacity.resolve_shapes(shapes, project_id=project_id)
        try:
            claim = self.capacity.create_claim(
                parsed_args.name,
                shapes,
                id=claim_id,
                project_id=project_id,
                drain_host=parsed_args.drain_host,
                wait=parsed_args.wait,
                progress=self.progress,
                **terms.read(parsed_args),
            )
        except (sdk_exceptions.HttpException, auth_exceptions.ConnectionError) as error:
            if getattr(error, "status_code", 500) < 500 or isinstance(error, Refused):
                raise
            raise exceptions.CommandError(
                f"{error}\n{_advice(error, claim_id)}"
            ) from error
        self.warn(claim, parsed_args)
        return _show(claim)


class List(command.Command, osc.Lister):
    """List claims."""

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--name", metavar="<name>", help="Only claims of this name")
        parser.add_argument(
            "--state",
            choices=("active", "expired", "all"),
            help="Only claims in this state (default: active)",
        )
        parser.add_argument("--long", action="store_true", help="List more fields")
        options.add_listing(parser)

    def take_action(self, parsed_args: argparse.Namespace) -> Any:
        claims = self.capacity.claims(
            name=parsed_args.name,
            state=parsed_args.state,
            project_id=self.project_id(parsed_args),
            all_projects=parsed_args.all_projects,
            marker=parsed_args.marker,
            page_size=parsed_args.limit,
        )
        fields: dict[str, Any] = {
            "ID": lambda claim: claim.id,
            "Name": lambda claim: claim.name,
            "State": lambda claim: claim.state,
            "Available": lambda claim: claim.counts["available"],
            "Consumed": lambda claim: claim.counts["consumed"],
            "Displaced": lambda claim: claim.counts["displaced"],
            "Expires At": lambda claim: claim.expires_at,
        }
        if parsed_args.all_projects or parsed_args.long:
            fields["Project ID"] = lambda claim: claim.project_id
        if parsed_args.long:
            fields["Shapes"] = lambda claim: columns.shape_lines(claim.shapes)
            fields["Match"] = lambda claim: columns.Column(claim.match, columns.pairs)
            fields["Limits"] = lambda claim: columns.Column(claim.limits, columns.pairs)
        return columns.table(fields, itertools.islice(claims, parsed_args.limit))


class Show(command.Command, osc.ShowOne):
    """Show a claim and its holds."""

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        options.add_claim(parser)

    def take_action(self, parsed_args: argparse.Namespace) -> Any:
        return _show(self.find_claim(parsed_args.claim, self.project_id(parsed_args)))


class Set(_Write):
    """Renew, rename or reshape a claim. The shapes given replace all of its shapes."""

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        options.add_claim(parser)
        parser.add_argument("--name", metavar="<name>", help="The claim's new name")
        terms.add(parser, new=False)

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        name, shapes = parsed_args.name, options.shapes_of(parsed_args)
        changes = terms.read(parsed_args)
        if all(value is None for value in (name, shapes, *changes.values())):
            raise exceptions.CommandError("Give something to set, such as --expires.")
        claim = self.capacity.update_claim(
            self.find_claim(parsed_args.claim, self.project_id(parsed_args)),
            name=name,
            shapes=shapes,
            wait=parsed_args.wait,
            progress=self.progress,
            **changes,
        )
        self.warn(claim, parsed_args)


class Rebook(command.Command, osc.ShowOne):
    """Book a claim's displaced holds again. Exits 3 if they do not all fit."""

    headings = tuple(_FIELDS)

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        options.add_claim(parser)
        options.add_wait(parser)

    def take_action(self, parsed_args: argparse.Namespace) -> Any:
        claim = self.find_claim(parsed_args.claim, self.project_id(parsed_args))
        return _show(
            self.capacity.rebook_claim(
                claim, wait=parsed_args.wait, progress=self.progress
            )
        )


class Delete(command.Command):
    """End claims and release their room. Their servers keep running."""

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        options.add_claim(parser, nargs="+")

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        project_id, failures = self.project_id(parsed_args), 0
        for name in parsed_args.claim:
            try:
                self.capacity.delete_claim(self.find_claim(name, project_id))
            except (
                exceptions.CommandError,
                sdk_exceptions.HttpException,
                InvalidOption,
            ) as error:
                failures += 1
                self.tell(str(error))
        if failures:
            raise exceptions.CommandError(
                f"{failures} of {len(parsed_args.claim)} claims were not deleted."
            )
