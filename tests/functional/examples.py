"""Finds the examples in a page of the manual, and compares their output.

``console``
    Each ``$`` line is a command, continued after a backslash, and the lines below
    it are output. They must appear in that order, among any others. ``...`` stands
    for any text. Ids, times, spacing and the rules of tables are not compared. A
    command may fail only if its output is shown.
``python``
    Runs in one namespace for the page.
``yaml``
    Needs a file name as its ``:caption:``, and a command that uses that file.
``text``
    Is not an example.

The comment ``.. nodes: 2x4:8192:100`` empties the cloud and gives it those nodes.
"""

import re
import textwrap
import typing

_BLOCK = re.compile(
    r"^(?P<indent> *)\.\. (?:nodes: (?P<nodes>.+)\n"
    r"|(?:code-block|code|sourcecode):: *(?P<language>.*)\n"
    r"(?P<options>(?:(?P=indent) +:.*\n)*)"
    r"(?P<body>(?:(?P=indent) +.*\n|\n)*))"
    r"|^(?! *\.\. ).*::\n",
    re.MULTILINE,
)
_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n", re.MULTILINE)
_VARYING = re.compile(
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32,}"
    r"|\d{4}-\d\d-\d\dT[\d:]{8}Z|^\+[-+]+\+$"
)


class Block(typing.NamedTuple):
    line: int
    language: str
    body: str
    caption: str | None = None


def blocks(page):
    for found in _BLOCK.finditer(page):
        line = page.count("\n", 0, found.start()) + 1
        if found["nodes"]:
            yield Block(line, "nodes", found["nodes"])
        elif found["language"] is None:
            yield Block(line, "a literal block", "")
        else:
            caption = re.search(":caption: (.+)", found["options"])
            body = textwrap.dedent(found["body"]).strip("\n") + "\n"
            yield Block(line, found["language"], body, caption and caption[1])


def commands(session):
    """Each command of a console block, with the output that is shown for it."""
    before, *parts = _COMMAND.split(session)
    if before:
        raise ValueError(f"{before!r} comes before any command")
    return [
        (command.replace("\\\n", ""), shown.strip())
        for command, shown in zip(parts[::2], parts[1::2], strict=True)
    ]


def missing(shown, output):
    """The first line that is shown and was not printed in its turn, if any."""
    printed = map(_masked, output.splitlines())
    for line in filter(str.strip, shown.splitlines()):
        pattern = ".*".join(
            re.escape(part.strip()) for part in _masked(line).split("...")
        )
        if pattern != ".*" and not any(re.fullmatch(pattern, p) for p in printed):
            return line
    return None


def _masked(line):
    return _VARYING.sub("*", " ".join(line.split()))
