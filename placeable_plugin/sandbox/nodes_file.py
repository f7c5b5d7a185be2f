"""Reads nodes from a CSV file, as people and spreadsheets write one."""

import csv
import decimal
import difflib
import io
import pathlib
import re
from collections.abc import Iterator

from placeable_plugin.sandbox.errors import SandboxError
from placeable_plugin.sandbox.nodes import AMOUNTS, Node, Resident, Roster

REQUIRED = ("name", *AMOUNTS)
USED = tuple(f"used_{amount}" for amount in AMOUNTS)
COLUMNS = (*REQUIRED, "zone", *USED)
SEPARATORS = ",;\t|"

_NUMBER = re.compile(r"\+?\d{1,15}(\.\d{1,15})?(e\+?0?\d)?", re.ASCII | re.IGNORECASE)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([,.\s'_])\d{3}(\1\d{3})*")

Row = tuple[int, list[str]]


def read(path: pathlib.Path) -> list[Node]:
    try:
        return _nodes(*_table(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise SandboxError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SandboxError(f"{path}: not UTF-8 text: save it as CSV UTF-8") from None
    except (SandboxError, csv.Error) as error:
        raise SandboxError(f"{path}: {error}") from None


def _rows(text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells) and not cells[0].startswith("#"):
            yield reader.line_num, cells


def _column(cell: str) -> str:
    return re.sub(r"[ -]", "_", re.sub(r"(?<=used)(?=[a-z])", "_", cell.lower()))


def _table(text: str) -> tuple[list[str], list[Row], str]:
    """Find the header below any title, and with it the separator."""
    best: tuple[int, Row, list[Row], str] = (0, (1, []), [], ",")
    for separator in SEPARATORS:
        rows = list(_rows(text, separator))
        for index, (line, cells) in enumerate(rows[:50]):
            header = [_column(cell) for cell in cells]
            if (score := len(set(header) & set(REQUIRED))) > best[0]:
                best = (score, (line, header), rows[index + 1 :], separator)
    _, (line, header), rows, separator = best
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
    return header, rows, separator


def _nodes(header: list[str], rows: list[Row], separator: str) -> list[Node]:
    nodes, roster = [], Roster()
    for line, cells in rows:
        if [_column(cell) for cell in cells] == header:
            continue
        try:
            if any(cells[len(header) :]):
                raise SandboxError(f"{len(cells)} fields for {len(header)} columns")
            nodes.append(_node(dict(zip(header, cells, strict=False)), separator))
            roster.add(nodes[-1])
        except SandboxError as error:
            raise SandboxError(f"line {line}: {error}") from None
    if not nodes:
        raise SandboxError("there are no nodes below the header")
    return nodes


def _node(row: dict[str, str], separator: str) -> Node:
    for column in REQUIRED:
        if not row.get(column):
            raise SandboxError(f"{column} is empty")
    if row["name"].lower().rstrip(":") in ("total", "totals", "sum"):
        raise SandboxError(f"name {row['name']} looks like a row of sums: remove it")
    cpus, memory, disk = (_amount(column, row[column], separator) for column in AMOUNTS)
    used = [_amount(column, row.get(column) or "0", separator) for column in USED]
    residents = [Resident(used[0], used[1], used[2])] if any(used) else ()
    return Node(row["name"], cpus, memory, disk, row.get("zone") or None, residents)


def _amount(column: str, text: str, separator: str) -> int:
    # Where commas are decimal marks, files have another separator.
    decimal_marks = "." if separator == "," else ".,"
    if grouped := _THOUSANDS.fullmatch(text):
        # With just one such mark, 32.768 may be thousands or a fraction.
        is_clear = grouped[2] or grouped[1] not in decimal_marks
        plain = text.replace(grouped[1], "") if is_clear else ""
    else:
        plain = text.replace(decimal_marks[-1], ".")
    if _NUMBER.fullmatch(plain) and (number := decimal.Decimal(plain)) == int(number):
        return int(number)
    unit = {"cpus": "vCPUs", "memory": "MB", "disk": "GB"}[column.removeprefix("used_")]
    raise SandboxError(
        f"{column} is {text!r}: write a whole number of {unit}, in digits only"
    )
