"""``openstack capacity check``."""

import argparse
from typing import Any

from osc_lib import exceptions
from osc_lib.command import command as osc

from placeable_plugin.client.osc import columns, command, options

_ALWAYS = ("fits", "placed", "held")
_REFUSAL = (
    "shape",
    "entry",
    "stage",
    "check",
    "cause",
    "transient",
    "holdable",
    "blocked_by_holds",
)


class Check(command.Command, osc.ShowOne):
    """Ask whether a set of servers would fit now. Exits 0 if so, and 3 if not."""

    # A host's servers keep their own projects.
    clashes = (("--drain-host", "--project"),)

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        options.add_shapes(parser)
        holds = parser.add_mutually_exclusive_group()
        holds.add_argument(
            "--no-holds",
            action="store_true",
            help="Ask about new room only, leaving the project's holds aside",
        )
        holds.add_argument(
            "--claim",
            metavar="<claim>",
            help="Ask about this claim's holds only (name or ID)",
        )
        options.add_wait(parser)
        options.add_project(parser)
        parser.add_argument(
            "--exclude-host",
            metavar="<host>",
            action="append",
            help="Leave this host out (may repeat) (admin only)",
        )
        parser.add_argument(
            "--drain-host",
            metavar="<host>",
            help="In place of shapes, ask whether this host's servers and holds "
            "would fit elsewhere (admin only)",
        )

    def run(self, parsed_args: argparse.Namespace) -> int:
        return super().run(parsed_args) or (0 if self._fits else command.DOES_NOT_FIT)

    def take_action(self, parsed_args: argparse.Namespace) -> Any:
        if not (parsed_args.shapes or parsed_args.drain_host):
            raise exceptions.CommandError(
                "Give --shape, --shapes-file or --drain-host."
            )
        answer = self.capacity.check(
            options.shapes_of(parsed_args),
            use_holds=not parsed_args.no_holds,
            claim=parsed_args.claim,
            project_id=self.project_id(parsed_args),
            exclude_hosts=parsed_args.exclude_host,
            drain_host=parsed_args.drain_host,
            wait=parsed_args.wait,
            progress=self.progress,
        )
        self._fits = answer.fits
        fields = {name: answer[name] for name in _ALWAYS}
        # A script that selects a column gets it whatever the answer is.
        if not answer.fits or parsed_args.given & {"--column", "--variable"}:
            fields |= {name: answer[name] for name in _REFUSAL}
            fields["message"] = columns.Column(answer.message, columns.wrapped)
        if answer.shapes is not None:
            fields["shapes"] = columns.Column(answer.shapes, _members)
        return list(fields), list(fields.values())


def _members(members: list[dict[str, Any]]) -> str:
    lines = []
    for number, member in enumerate(members):
        lines.append(
            f"{member.get('server_id', number)}: {member['node'] or 'no node'}"
        )
        lines += [
            f"  {stage} dropped {dropped['count']}: {', '.join(dropped['examples'])}"
            for stage, dropped in member.get("dropped", {}).items()
        ]
    return "\n".join(lines)
