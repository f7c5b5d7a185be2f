"""Reads Azure's trace, as Bergsma et al. put it into batches."""

import math
import typing
from pathlib import Path

#: The seconds that one line of the trace covers.
STEP = 300


class Server(typing.NamedTuple):
    cpus: int
    #: In MB.
    memory: int
    #: In steps. It is infinite if the server outlived the trace.
    lifetime: float


#: The servers that one tenant started in one step.
Batch = list[Server]


def read(directory: Path) -> list[list[Batch]]:
    """Each step's batches. A lifetime is the longest of its bin, and at least 1."""
    sizes, lifetimes = {}, {}
    for size, letter in _pairs(directory / "flav_map.txt"):
        cpus, gb = size.split(",")
        sizes[letter] = int(cpus), int(float(gb) * 1024)
    for seconds, bin_ in _pairs(directory / "v1.interval_map.txt"):
        lifetimes[f"U{bin_}"] = max(1, int(seconds) // STEP)
        lifetimes[f"C{bin_}"] = math.inf
    try:
        return [
            [
                [
                    Server(*sizes[letter], lifetimes[end])
                    for letter, end in zip(letters, ends, strict=True)
                ]
                for letters, ends in zip(*step, strict=True)
            ]
            for step in zip(
                _batches(directory / "v1.dev.txt"),
                _batches(directory / "v1.dev.c2100000.txt"),
                strict=True,
            )
        ]
    except KeyError as unknown:
        raise ValueError(f"{unknown} is in neither map in {directory}") from None
    except ValueError as error:
        raise ValueError(f"cannot pair arrivals with lifetimes: {error}") from None


def _batches(path: Path) -> list[list[list[str]]]:
    return [
        [batch.strip(",").split(",") for batch in tokens.split("|") if batch]
        for _, tokens in _pairs(path)
    ]


def _pairs(path: Path) -> list[list[str]]:
    lines = [line.split() for line in path.read_text().splitlines()]
    for number, fields in enumerate(lines, 1):
        if len(fields) != 2:
            raise ValueError(f"{path}, line {number}: expected two fields")
    return lines
