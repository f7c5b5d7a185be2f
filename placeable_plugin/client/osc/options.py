"""The options that several commands share."""

import argparse
from collections.abc import Callable
from typing import Any

from placeable_plugin.client import shapes, shapes_file
from placeable_plugin.core import durations


def checked(read: Callable[[str], Any]) -> Callable[[str], Any]:
    """An option's type that keeps the message of its ValueError."""

    def convert(text: str) -> Any:
        try:
            return read(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert


duration = checked(durations.parse)


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")
    return int(text)


def _shape(text: str) -> list[tuple[str, shapes.Shape]]:
    return [(f"--shape {text}", shapes.from_text(text, text))]


def add_shapes(parser: argparse.ArgumentParser) -> None:
    """Both options fill ``shapes``, in order, with (where it was written, shape)."""
    shared: dict[str, Any] = {"dest": "shapes", "action": "extend", "default": []}
    parser.add_argument(
        "--shape",
        metavar="<key=value,...>",
        type=checked(_shape),
        help="What one server needs, and how many: flavor=m1.large,count=3 or "
        "cpus=4,memory=8G,disk=200. Also availability_zone, image, server_group, "
        "boot_from_volume, network, port, spread, tag, require_with_tag, "
        "require_without_tag, prefer_with_tag, prefer_without_tag and, in a claim, "
        "server. Or for_server=<server>, with a flavor for its resize and alone for "
        "its unshelve (repeat the option for more shapes)",
        **shared,
    )
    parser.add_argument(
        "--shapes-file",
        metavar="<file>",
        type=checked(shapes_file.read),
        help="Read a list of shapes from YAML or JSON ('-' for standard input)",
        **shared,
    )


def shapes_of(args: argparse.Namespace) -> list[shapes.Shape] | None:
    return [shape for _, shape in args.shapes] or None


def add_wait(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--wait",
        metavar="<duration>",
        type=duration,
        default=0,
        help="Keep trying for this long, such as 30m, while the refusal is transient",
    )


def add_project(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--project",
        metavar="<project>",
        help="Act for this project (name or ID) (admin only)",
    )
    parser.add_argument(
        "--project-domain",
        metavar="<project-domain>",
        help="The domain of --project (name or ID), if its name is not unique",
    )


def add_claim(parser: argparse.ArgumentParser, nargs: str | None = None) -> None:
    parser.add_argument(
        "claim", metavar="<claim>", nargs=nargs, help="The claim (name or ID)"
    )
    add_project(parser)


def add_listing(parser: argparse.ArgumentParser) -> None:
    add_project(parser)
    parser.add_argument(
        "--all-projects",
        action="store_true",
        help="Include every project (admin only)",
    )
    parser.add_argument(
        "--limit", metavar="<count>", type=positive, help="List at most this many"
    )
    parser.add_argument("--marker", metavar="<id>", help="Start after this ID")
