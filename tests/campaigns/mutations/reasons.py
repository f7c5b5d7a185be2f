"""Reads ``survivors.txt``, which says why some mutants need no test."""

import fnmatch
import pathlib

PATH = pathlib.Path(__file__).with_name("survivors.txt")


class Excuses:
    def __init__(self, path):
        self._lines = {}
        for paragraph in path.read_text().strip().split("\n\n"):
            for line in paragraph.splitlines():
                if not line.startswith("#"):
                    functions, _, text = line.partition(": ")
                    if not (text and paragraph.startswith("#")):
                        raise SystemExit(
                            f"{path}: {line!r} lacks a change or a reason."
                        )
                    self._lines[line] = functions, text
        #: The lines that have covered no mutant so far.
        self.unused = list(self._lines)

    def cover(self, mutant):
        lines = [
            line
            for line, (functions, text) in self._lines.items()
            if text in mutant.change
            and fnmatch.fnmatchcase(mutant.function.name, functions)
        ]
        self.unused = [line for line in self.unused if line not in lines]
        return bool(lines)
