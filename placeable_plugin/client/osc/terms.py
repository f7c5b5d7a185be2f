"""The options that ``claim create`` and ``claim set`` share."""

import argparse
from typing import Any

from osc_lib.cli import parseractions

from placeable_plugin.client import shapes
from placeable_plugin.client.capacity import Terms
from placeable_plugin.client.osc import options


class _OneValueAKey(parseractions.KeyValueAction):
    def __call__(
        self, parser: Any, namespace: Any, values: Any, option_string: Any = None
    ) -> None:
        key = values.partition("=")[0]
        if key in (getattr(namespace, self.dest) or {}):
            raise argparse.ArgumentError(self, f"{key!r} may be given only once")
        super().__call__(parser, namespace, values, option_string)


def add(parser: argparse.ArgumentParser, *, new: bool) -> None:
    options.add_shapes(parser)
    expiry = parser.add_mutually_exclusive_group(required=new)
    expiry.add_argument(
        "--expires",
        metavar="<duration>",
        type=options.duration,
        help="End the claim this long from now, such as 90m, 4h or 2d",
    )
    expiry.add_argument(
        "--expires-at",
        metavar="<time>",
        help="End the claim at this ISO 8601 time, in UTC unless it has a zone",
    )
    parser.add_argument(
        "--match",
        choices=("any", "explicit"),
        help="Which creates take the holds: any of the project (the default), or "
        "only those that name the claim or a hold",
    )
    parser.add_argument(
        "--match-user",
        metavar="<user-id>",
        help="Keep the holds for creates by this user",
    )
    parser.add_argument(
        "--match-tag",
        metavar="<tag>",
        action="append",
        help="Keep the holds for servers with this tag (may repeat)",
    )
    parser.add_argument(
        "--match-metadata",
        metavar="<key=value>",
        action=_OneValueAKey,
        help="Keep the holds for servers with this property (may repeat)",
    )
    limits = parser.add_mutually_exclusive_group()
    limits.add_argument(
        "--limits",
        metavar="<cpus=N,memory=MB,disk=GB>",
        type=options.checked(lambda text: shapes.from_text(text, text)),
        help="Keep this much room for the project, cloud-wide (admin only)",
    )
    if not new:
        limits.add_argument(
            "--no-limits",
            dest="limits",
            action="store_const",
            const={},
            help="Remove the claim's limits (admin only)",
        )
    options.add_wait(parser)


def read(args: argparse.Namespace) -> Terms:
    rules: dict[str, Any] = {
        "user_id": args.match_user,
        "tags": args.match_tag,
        "metadata": args.match_metadata,
    }
    rules = {key: rule for key, rule in rules.items() if rule is not None}
    return Terms(
        expires_in=args.expires,
        expires_at=args.expires_at,
        match=rules or args.match,
        limits=args.limits,
    )
