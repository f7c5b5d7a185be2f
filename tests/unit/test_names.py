"""In the parts that run in the cloud, a name means one thing."""

import ast
import collections
import pathlib

import testtools

import placeable_plugin

PACKAGE = pathlib.Path(placeable_plugin.__file__).parent
#: The SDK has public classes for the API's own nouns, and the sandbox is a test tool.
APART = {"client", "sandbox"}


class TestNames(testtools.TestCase):
    def test_no_two_classes_share_a_name(self):
        homes = collections.defaultdict(list)
        for path in PACKAGE.rglob("*.py"):
            if APART.isdisjoint(path.relative_to(PACKAGE).parts):
                for node in ast.parse(path.read_text()).body:
                    if isinstance(node, ast.ClassDef):
                        homes[node.name.lstrip("_")].append(path.name)
        self.assertIn("Chooser", homes)
        self.assertEqual({}, {name: at for name, at in homes.items() if len(at) > 1})
