"""mutmut's mutants of a module, each of which can take its function's place.

``mutmut run`` leaves out decorated functions, and starts pytest for each mutant.
"""

import ast
import dataclasses
import functools
import inspect
import itertools
import operator
import re
import textwrap
import types

import libcst
from libcst import metadata
from mutmut.mutation import mutators

# Whatever notices that a string has grown also notices a change of its case.
_OPERATORS = [
    (kind, mutate)
    for kind, name, mutate in mutators.mutation_operators
    if name not in ("string.lower", "string.upper")
]
_STATEMENTS = (libcst.SimpleStatementLine, libcst.BaseCompoundStatement)


@dataclasses.dataclass(frozen=True)
class Function:
    module: types.ModuleType
    owner: str | None
    node: libcst.FunctionDef
    positions: dict

    @property
    def name(self):
        module = self.module.__name__.removeprefix("placeable_plugin.")
        return ".".join(filter(None, (module, self.owner, self.node.name.value)))

    def mutants(self):
        original = _source(self.node)
        for node, statement in _nodes(self.node, self.node):
            span = self.positions[statement]
            lines = range(span.start.line, span.end.line + 1)
            for kind, mutate in _OPERATORS:
                for new in mutate(node) if isinstance(node, kind) else ():
                    source = _source(self.node.deep_replace(node, new))
                    yield Mutant(self, source, lines, _word_diff(original, source))

    def unchanged(self):
        return Mutant(self, _source(self.node), range(0), "")

    def find(self, namespace):
        """The plain function of this name, under any decorator."""
        members = vars(namespace[self.owner]) if self.owner else namespace
        found = members[self.node.name.value]
        if isinstance(found, property):
            return found.fget
        if isinstance(found, functools.cached_property):
            return found.func
        return inspect.unwrap(found)


@dataclasses.dataclass(frozen=True)
class Mutant:
    function: Function
    source: str
    #: Those of the statement that it changes.
    lines: range
    change: str

    def __str__(self):
        return f"{self.function.name}: {self.change}"

    def install(self):
        """Change the function itself, so that every reference to it sees the change."""
        source, real = self.source, vars(self.function.module)
        if owner := self.function.owner:
            source = f"class {owner}:\n{textwrap.indent(source, ' ')}"
        exec(source, scratch := dict(real))
        old, new = self.function.find(real), self.function.find(scratch)
        for name in ("__code__", "__defaults__", "__kwdefaults__"):
            setattr(old, name, getattr(new, name))


def functions(module):
    tree = metadata.MetadataWrapper(libcst.parse_module(inspect.getsource(module)))
    positions = tree.resolve(metadata.PositionProvider)
    for top in tree.module.body:
        owner = top.name.value if isinstance(top, libcst.ClassDef) else None
        for node in top.body.body if owner else [top]:
            if isinstance(node, libcst.FunctionDef):
                yield Function(module, owner, node, positions)


def _nodes(node, statement):
    """Each node that runs with the function, and the statement that it is in."""
    statement = node if isinstance(node, _STATEMENTS) else statement
    yield node, statement
    for child in node.children:
        if not isinstance(child, libcst.Annotation | libcst.Decorator):
            yield from _nodes(child, statement)


def _source(function):
    """With each statement on one line, however the file is formatted."""
    return ast.unparse(ast.parse(libcst.Module([function]).code))


def _word_diff(old, new):
    """The line that differs, as ``git diff --word-diff`` shows it."""
    old, new = (re.findall(r"\w+|[-+*/<>=!|&]+|\W", text) for text in (old, new))
    start = _alike(old, new)
    same = _alike(old[start:][::-1], new[start:][::-1])
    gone, come = ("".join(words[start : len(words) - same]) for words in (old, new))
    before = "".join(old[:start]).rpartition("\n")[2]
    after = "".join(old[len(old) - same :]).partition("\n")[0]
    return f"{before}[-{gone}-]{{+{come}+}}{after}".strip()


def _alike(first, second):
    """How many items two lists begin with in common."""
    return sum(itertools.takewhile(bool, map(operator.eq, first, second)))
