"""Takes a directory for a sandbox, without harm to what else is in it."""

import pathlib
import re
import shutil

from placeable_plugin.sandbox.errors import SandboxError
from placeable_plugin.sandbox.processes import Processes
from placeable_plugin.sandbox.site import Site

# The path goes into URLs, oslo.config values and the database's shell scripts.
_UNSAFE = re.compile(r"[^\w/.+,=~@-]")


def claim(site: Site) -> None:
    """Make the empty directories of ``site``, in place of an ended sandbox's."""
    root = site.root
    if unsafe := _UNSAFE.search(str(root)):
        raise SandboxError(f"{root}: a sandbox's path cannot contain {unsafe[0]!r}")
    directories = [root / name for name in Site.DIRECTORIES]
    if (root / Site.RECORD).exists():
        if Processes(Site.load(root)).running():
            raise SandboxError(
                f"a sandbox is running in {root}. End it with: "
                f"placeable-sandbox down --dir {root}"
            )
        for directory in filter(pathlib.Path.exists, directories):
            shutil.rmtree(directory)
    else:
        for path in filter(pathlib.Path.exists, [*directories, site.clouds_yaml]):
            raise SandboxError(f"{path} is in the way: choose another directory")
    root.mkdir(parents=True, exist_ok=True)
    site.save()
    for directory in directories:
        directory.mkdir(0o700)
