"""What the commands have in common: the client, look-ups and exit codes."""

import argparse
import re
from collections.abc import Sequence
from typing import Any

from openstack import exceptions as sdk_exceptions
from osc_lib import exceptions as osc_exceptions
from osc_lib.command import command

from placeable_plugin.client import Capacity, Claim, exceptions, waiting
from placeable_plugin.client.osc import given
from placeable_plugin.core import durations

DOES_NOT_FIT = 3

_ENTRY = re.compile(r"(?:claim\.)?shapes\[(\d+)\](\.?)")


class Command(command.Command):
    app: Any
    #: Pairs of options that this command cannot take together.
    clashes: Sequence[tuple[str, str]] = ()
    #: A command that writes declares its columns, so a wrong one stops it first.
    headings: Sequence[str] = ()

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        pass

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        self.add_options(parser)
        given.watch(parser)
        return parser

    def run(self, parsed_args: argparse.Namespace) -> int:
        given.check(parsed_args, self.clashes)
        if self.headings:
            given.check_columns(parsed_args, self.headings)
        try:
            return super().run(parsed_args)
        except exceptions.Refused as refusal:
            self.tell(refusal.message)
            if refusal.transient and parsed_args.wait:
                self.tell(
                    f"Gave up: the next try, in {refusal.retry_after}s, would be "
                    f"after --wait {durations.spell(parsed_args.wait)}."
                )
            elif refusal.transient:
                self.tell("Waiting may help: add --wait 30m to keep trying.")
            else:
                self.tell("Waiting will not help.")
            if refusal.stage:
                self.tell(f"stage={refusal.stage} cause={refusal.cause}")
            return DOES_NOT_FIT
        except (exceptions.BadRequest, exceptions.InvalidShape) as error:
            raise osc_exceptions.CommandError(
                self.located(error.message, parsed_args)
            ) from error

    def produce_output(
        self, parsed_args: argparse.Namespace, column_names: Sequence[str], data: Any
    ) -> int:
        given.check_columns(parsed_args, column_names)
        # Only commands that are also cliff's Lister or ShowOne get here.
        display: Any = super()
        return display.produce_output(parsed_args, column_names, data)

    @property
    def capacity(self) -> Capacity:
        return self.app.client_manager.capacity

    def tell(self, text: str) -> None:
        """Say something to the person, and leave standard output to the formats."""
        print(text, file=self.app.stderr, flush=True)

    def progress(self, pause: waiting.Pause) -> None:
        self.tell(
            f"{pause.message} Trying again in {durations.spell(pause.seconds)} "
            f"({durations.spell(pause.left)} left)."
        )

    def located(self, message: str, args: argparse.Namespace) -> str:
        """Replace the API's ``shapes[1]`` with the file and entry, or the option."""
        if not (written := getattr(args, "shapes", None)):
            return message
        return _ENTRY.sub(
            lambda found: written[int(found[1])][0] + (", " if found[2] else ""),
            message,
            count=1,
        )

    def project_id(self, args: argparse.Namespace) -> str | None:
        if args.project is None:
            return None
        identity = self.app.client_manager.sdk_connection.identity
        try:
            scope = {}
            if args.project_domain:
                domain = identity.find_domain(args.project_domain, ignore_missing=False)
                scope["domain_id"] = domain.id
            return identity.find_project(args.project, ignore_missing=False, **scope).id
        except sdk_exceptions.ForbiddenException as error:
            if args.project_domain:
                raise osc_exceptions.CommandError(
                    "--project-domain cannot apply, because you may not look projects "
                    "up. Leave it out, and give --project an ID."
                ) from error
            # Nova's policy may allow what Keystone's does not, given an id.
            return args.project

    def find_claim(self, name_or_id: str, project_id: str | None) -> Claim:
        claim = self.capacity.find_claim(name_or_id, project_id=project_id)
        if claim is None:
            raise osc_exceptions.CommandError(
                f"No claim has the ID, and no active claim the name, {name_or_id!r}."
            )
        return claim
