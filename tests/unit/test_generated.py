"""The samples in etc/, and the OpenAPI file's request schemas."""

import pathlib
import subprocess
import sys

import fixtures
import testtools

ROOT = pathlib.Path(__file__).parents[2]


class TestGenerated(testtools.TestCase):
    def test_the_files_are_what_the_code_generates(self):
        fresh = pathlib.Path(self.useFixture(fixtures.TempDir()).path)
        command = [sys.executable, ROOT / "tools" / "generate", fresh]
        done = subprocess.run(command, capture_output=True, text=True)
        self.assertEqual(0, done.returncode, done.stderr)
        files = [path for path in fresh.rglob("*") if path.is_file()]
        self.assertEqual(4, len(files))
        for path in files:
            name = path.relative_to(fresh)
            self.assertEqual(
                path.read_text(), (ROOT / name).read_text(), "Run tools/generate."
            )
