"""Refuses an option that would be ignored, because it cannot repeat or cannot apply."""

import argparse
from collections.abc import Iterable, Sequence
from typing import Any

from osc_lib import exceptions

#: An option, and another without which it does nothing.
_NEEDS = {
    "--project-domain": "--project",
    "--sort-ascending": "--sort-column",
    "--sort-descending": "--sort-column",
}
#: Pairs of which one would make the other pointless.
_CLASHES = (
    ("--all-projects", "--project"),
    ("--match", "--match-user"),
    ("--match", "--match-tag"),
    ("--match", "--match-metadata"),
)
#: The only output format that reads each of these.
_FORMATS = {
    "--max-width": "table",
    "--fit-width": "table",
    "--print-empty": "table",
    "--noindent": "json",
    "--quote": "csv",
    "--prefix": "shell",
    "--variable": "shell",
}


class _Noted(argparse.Action):
    """Adds to an action that its option's long name goes into ``given``."""

    def __call__(
        self, parser: Any, namespace: Any, values: Any, option_string: Any = None
    ) -> None:
        name = self.option_strings[-1]
        if isinstance(self, argparse._StoreAction):
            if name in namespace.given:
                raise argparse.ArgumentError(self, "it may be given only once")
            # A script's unset variable must not pass for an option left out.
            if values in ("", {}) and values != self.default:
                raise argparse.ArgumentError(self, "its value is empty")
        namespace.given |= {name}
        super().__call__(parser, namespace, values, option_string)


def watch(parser: argparse.ArgumentParser) -> None:
    """Make every option of a parser note its use, and refuse a second value."""
    parser.set_defaults(given=frozenset())
    # cliff has added its own options by now, so no action can be registered for them.
    for action in parser._actions:
        if action.option_strings:
            kind = type(action)
            action.__class__ = type(kind.__name__, (_Noted, kind), {})
        if action.dest == "sort_columns":
            action.help = "Sort by this column (may repeat; the first has priority)"


def check(args: argparse.Namespace, clashes: Iterable[tuple[str, str]] = ()) -> None:
    """Raise if an option that was given cannot apply beside the others.

    :param clashes: further pairs that this command cannot take together
    """
    for option, other in (*_CLASHES, *clashes):
        if {option, other} <= args.given:
            raise exceptions.CommandError(f"{option} cannot be given with {other}.")
    for option, other in _NEEDS.items():
        if option in args.given and other not in args.given:
            raise exceptions.CommandError(f"{option} applies only with {other}.")
    for option, format_ in _FORMATS.items():
        if option in args.given and args.formatter != format_:
            raise exceptions.CommandError(
                f"{option} applies only with --format {format_}."
            )


def check_columns(args: argparse.Namespace, headings: Sequence[str]) -> None:
    """Raise if an option names a column that the output lacks."""
    for option, name in _columns(args):
        if _plain(name) not in map(_plain, headings):
            raise exceptions.CommandError(
                f"{option} {name}: there is no such column, only {', '.join(headings)}."
            )


def names_column(args: argparse.Namespace, heading: str) -> bool:
    """Whether an option names this column."""
    return any(_plain(name) == _plain(heading) for _, name in _columns(args))


def _columns(args: argparse.Namespace) -> list[tuple[str, str]]:
    options = {
        "--column": "columns",
        "--sort-column": "sort_columns",
        "--variable": "variables",
    }
    return [
        (option, name)
        for option, dest in options.items()
        for name in getattr(args, dest, ())
    ]


def _plain(heading: str) -> str:
    return heading.strip().lower().replace(" ", "_")
