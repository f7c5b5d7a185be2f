"""The files of a stored ledger: JSON objects of lists, with one item on each line."""

import datetime
import json
import pathlib
import re

DIRECTORY = pathlib.Path(__file__).parent / "0001"
_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def write(name, lists):
    def lines(items):
        return ",\n".join(
            json.dumps(item, ensure_ascii=False, separators=(",", ":"))
            for item in items
        )

    parts = ",\n".join(f'"{key}": [\n{lines(items)}\n]' for key, items in lists.items())
    (DIRECTORY / f"{name}.json").write_text(f"{{\n{parts}\n}}\n", encoding="utf-8")


def read(name, shift=datetime.timedelta(), uuids=None):
    """Read a file, with every time later by ``shift`` and these uuids replaced."""

    def later(time):
        return (datetime.datetime.fromisoformat(time[0]) + shift).isoformat(time[1])

    text = (DIRECTORY / f"{name}.json").read_text(encoding="utf-8")
    text = _UUID.sub(lambda old: (uuids or {}).get(old[0], old[0]), text)
    return json.loads(_TIME.sub(later, text))
