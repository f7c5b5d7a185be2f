"""A cache of freshly migrated databases, which take far longer to make than copy."""

import fcntl
import hashlib
import pathlib
import shutil
from collections.abc import Callable

import platformdirs

from placeable_plugin.sandbox import installed
from placeable_plugin.sandbox.processes import Progress

PACKAGES = ("nova", "openstack-placement", "keystone", "glance", "cheroot")
# Raise this when a change to the sandbox changes what a template holds.
FORMAT = 1


def package_versions() -> list[str]:
    return installed.versions(PACKAGES, "sandbox")


def fill(
    directory: pathlib.Path,
    build: Callable[[], None],
    progress: Progress,
    version: str = "",
) -> None:
    """Fill ``directory`` from the cache, or have ``build`` fill it and keep a copy."""
    key = hashlib.sha256(repr((FORMAT, package_versions(), version)).encode())
    cache = platformdirs.user_cache_path("placeable-sandbox", ensure_exists=True)
    template = cache / f"{directory.name}-{key.hexdigest()[:16]}"
    with template.with_suffix(".lock").open("w") as lock:
        if not template.exists():
            progress(f"making the {directory.name} template, once, in {cache}")
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not template.exists():
            directory.mkdir()
            build()
            # The rename keeps an interrupted copy from passing for a template.
            partial = template.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            shutil.copytree(directory, partial)
            partial.rename(template)
            return
    shutil.copytree(template, directory)
