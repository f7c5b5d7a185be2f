"""Reads nodes from a CSV file, as people and spreadsheets write one."""

import csv
import difflib
import io
import pathlib
import re
from collections.abc import Iterator

from placeable_plugin.sandbox.errors import SandboxError
from placeable_plugin.sandbox.nodes import AMOUNTS, Node, Resident

REQUIRED = ("name", *AMOUNTS)
USED = tuple(f"used_{amount}" for amount in AMOUNTS)
COLUMNS = (*REQUIRED, "zone", *USED)
SEPARATORS = ",;\t|"

# No amount has a fraction, so three digits after a mark are thousands, unless
# they are 000: that could also be a whole number shown to three places.
_GROUPED = re.compile(r"[1-9]\d{0,2}([,. '_])\d{3}(?:\1\d{3})*", re.ASCII)
_WHOLE = re.compile(r"\+?(\d{1,15})(?:[.,]0{1,2})?", re.ASCII)
_AMBIGUOUS = re.compile(r"\d{1,3}\.\d{3}|\d{1,3},000", re.ASCII)

Row = tuple[int, list[str]]


def read(path: pathlib.Path) -> list[Node]:
    try:
        header, rows = _table(path.read_text(encoding="utf-8-sig"))
        return _nodes(header, rows)
    except OSError as error:
        raise SandboxError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SandboxError(f"{path}: not UTF-8 text: save it as CSV UTF-8") from None
    except (SandboxError, csv.Error) as error:
        raise SandboxError(f"{path}: {error}") from None


def _rows(text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    for row in reader:
        cells = [" ".join(cell.split()) for cell in row]
        if any(cells) and not cells[0].startswith("#"):
            yield reader.line_num, cells


def _column(cell: str) -> str:
    return re.sub(r"[ -]", "_", re.sub(r"(?<=used)(?=[a-z])", "_", cell.lower()))


def _table(text: str) -> tuple[list[str], list[Row]]:
    """Find the header below any title, and with it the separator."""
    best: tuple[int, Row, list[Row]] = (0, (1, []), [])
    for separator in SEPARATORS:
        rows = list(_rows(text, separator))
        for index, (line, cells) in enumerate(rows[:50]):
            header = [_column(cell) for cell in cells]
            if (score := len(set(header) & set(REQUIRED))) > best[0]:
                best = (score, (line, header), rows[index + 1 :])
    _, (line, header), rows = best
    if missing := [column for column in REQUIRED if column not in header]:
        raise SandboxError(
            f"line {line}: the header has no column {', '.join(missing)}. It needs "
            f"{','.join(REQUIRED)}"
        )
    for column in header:
        if column in COLUMNS and header.count(column) > 1:
            raise SandboxError(f"line {line}: the column {column} appears twice")
        # Other columns are notes, but a misspelt one would silently lose its data.
        for close in difflib.get_close_matches(column, COLUMNS, 1, 0.8):
            if close not in header:
                raise SandboxError(f"line {line}: is the column {column} {close}?")
    return header, rows


def _nodes(header: list[str], rows: list[Row]) -> list[Node]:
    nodes: dict[str, Node] = {}
    for line, cells in rows:
        if [_column(cell) for cell in cells] == header:
            continue
        try:
            if any(cells[len(header) :]):
                raise SandboxError(f"{len(cells)} fields for {len(header)} columns")
            node = _node(dict(zip(header, cells, strict=False)))
            if nodes.setdefault(node.name.lower(), node) is not node:
                raise SandboxError(f"name {node.name} is already taken")
        except SandboxError as error:
            raise SandboxError(f"line {line}: {error}") from None
    if not nodes:
        raise SandboxError("there are no nodes below the header")
    return list(nodes.values())


def _node(row: dict[str, str]) -> Node:
    for column in REQUIRED:
        if not row.get(column):
            raise SandboxError(f"{column} is empty")
    if row["name"].lower().rstrip(":") in ("total", "totals", "sum"):
        raise SandboxError(f"name {row['name']} looks like a row of sums: remove it")
    cpus, memory, disk = (_amount(column, row[column]) for column in AMOUNTS)
    used = [_amount(column, row.get(column) or "0") for column in USED]
    residents = [Resident(used[0], used[1], used[2])] if any(used) else []
    return Node(row["name"], cpus, memory, disk, row.get("zone") or None, residents)


def _amount(column: str, text: str) -> int:
    if whole := _WHOLE.fullmatch(text):
        return int(whole[1])
    if _GROUPED.fullmatch(text) and not _AMBIGUOUS.fullmatch(text):
        return int(re.sub(r"\D", "", text)[:16])
    unit = {"cpus": "vCPUs", "memory": "MB", "disk": "GB"}[column.removeprefix("used_")]
    raise SandboxError(
        f"{column} is {text!r}: write a whole number of {unit}, in digits only"
    )
