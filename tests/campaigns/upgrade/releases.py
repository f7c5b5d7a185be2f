"""Installs versions of the plugin side by side, and runs processes on one of them."""

import contextlib
import dataclasses
import os
import pathlib
import shutil
import subprocess
import sys
from unittest import mock

_CHECKOUT = pathlib.Path(__file__).resolve().parents[3]
_INSIDE = pathlib.Path(__file__).resolve().with_name("inside")
_BUILD_FILES = ("setup.cfg", "setup.py", "pyproject.toml", "README.md", "LICENSE")
_SANDBOX = "placeable_plugin/sandbox"


@dataclasses.dataclass(frozen=True)
class Release:
    name: str
    #: Has the package, with its own metadata and entry points.
    directory: pathlib.Path
    #: Where the processes of every release record what they import.
    imports: pathlib.Path

    @property
    def schema(self):
        """The revision of its newest migration."""
        migrations = self.directory.glob("**/migrations/versions/[0-9]*.py")
        return max(path.name.partition("_")[0] for path in migrations)

    @contextlib.contextmanager
    def in_use(self):
        """Give this release to the processes that the sandbox starts meanwhile."""
        variables = {
            "PYTHONPATH": f"{self.directory}{os.pathsep}{_INSIDE}",
            # Otherwise a checkout in the working directory would come first.
            "PYTHONSAFEPATH": "1",
            "PLACEABLE_IMPORTS": str(self.imports),
        }
        with mock.patch.dict(os.environ, variables):
            yield


def from_git(revision, scratch):
    """Install a commit under ``scratch``."""
    source = scratch / "old-source"
    source.mkdir()
    archive = subprocess.check_output(["git", "-C", _CHECKOUT, "archive", revision])
    subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
    # The sandbox is not under test, and its two halves have to agree.
    shutil.rmtree(source / _SANDBOX)
    _copy_directory(_SANDBOX, source)
    return _install(revision, source, scratch / "old")


def from_checkout(scratch):
    """Install the checkout under ``scratch``, with any changes not yet committed."""
    # A build leaves files in its source.
    source = scratch / "new-source"
    for name in ("placeable_plugin", "etc"):
        _copy_directory(name, source)
    for name in _BUILD_FILES:
        shutil.copy(_CHECKOUT / name, source)
    return _install("the checkout", source, scratch / "new")


def _copy_directory(name, source):
    compiled = shutil.ignore_patterns("__pycache__")
    shutil.copytree(_CHECKOUT / name, source / name, ignore=compiled)


def _install(name, source, directory):
    install = [sys.executable, "-m", "uv", "pip", "install", "--python", sys.executable]
    alone = ["--quiet", "--offline", "--no-cache", "--no-deps", "--no-build-isolation"]
    subprocess.run([*install, *alone, "--target", directory, source], check=True)
    imports = directory.with_name("imports")
    imports.mkdir(exist_ok=True)
    return Release(name, directory, imports)
