"""Nothing changes on the wire without a new version.

``python -m tests.unit.core.protocol.test_version`` writes the file for a new one.
"""

import pathlib

import testtools
from msgspec import inspect

from placeable_plugin.core.protocol import registry, wire
from placeable_plugin.core.protocol.allocation_key import KEY, AllocationKey

PINNED = pathlib.Path(__file__).with_name(f"version-{wire.VERSION}.txt")


def lines(path, kind, seen):
    """Each field below a type, by its path on the wire and never by a class's name."""
    if fields := getattr(kind, "fields", None):
        if seen.setdefault(kind.cls, path) != path:
            yield f"{path}: as {seen[kind.cls]}"
            return
        for field in fields:
            name = field.encode_name + ("" if field.required else "?")
            yield from lines(f"{path}.{name}", field.type, seen)
    elif isinstance(kind, inspect.UnionType):
        for one in kind.types:
            yield from lines(path, one, seen)
    elif item := getattr(kind, "item_type", None) or getattr(kind, "value_type", None):
        brackets = "{}" if isinstance(kind, inspect.DictType) else "[]"
        yield from lines(path + brackets, item, seen)
    elif isinstance(kind, inspect.EnumType):
        yield f"{path}: " + " ".join(f"{one.value}={one.name}" for one in kind.cls)
    else:
        values = sorted(getattr(kind, "values", ()))
        name = type(kind).__name__.removesuffix("Type").lower()
        yield f"{path}: {' '.join([name, *values])}"


def described():
    types = {f"allocation.{KEY}": AllocationKey}
    for part, calls in (
        ("ledger", registry.TO_THE_LEDGER),
        ("scheduler", registry.TO_A_SCHEDULER),
    ):
        for call in calls:
            types[f"{part}/{call.call_name}"] = call
            types[f"{part}/{call.call_name}/reply"] = call.reply_type
    seen = {}
    return [
        line
        for path, kind in types.items()
        for line in lines(path, inspect.type_info(kind), seen)
    ]


class TestVersion(testtools.TestCase):
    def test_the_calls_are_those_that_this_version_was_pinned_with(self):
        self.assertEqual(
            PINNED.read_text().splitlines(), described(), "Raise wire.VERSION."
        )

    def test_no_part_has_two_calls_of_one_name(self):
        for calls in registry.TO_THE_LEDGER, registry.TO_A_SCHEDULER:
            self.assertEqual(len(calls), len({call.call_name for call in calls}))


if __name__ == "__main__":
    with PINNED.open("x") as pinned:
        pinned.writelines(f"{line}\n" for line in described())
