"""What the installed Python packages provide."""

import functools
import importlib.metadata
import pathlib
import sysconfig
from collections.abc import Iterable

from placeable_plugin.sandbox.errors import SandboxError


def versions(packages: Iterable[str], extra: str) -> list[str]:
    try:
        return [importlib.metadata.version(package) for package in packages]
    except importlib.metadata.PackageNotFoundError as error:
        raise SandboxError(
            f"{error.name} is not installed: install this package with its "
            f"'{extra}' extra"
        ) from None


def script(name: str) -> str:
    """The path of a console script."""
    return str(pathlib.Path(sysconfig.get_path("scripts"), name))


@functools.cache
def etc_file(package: str, name: str) -> str:
    """The text of a configuration file that a package ships."""
    paths = importlib.metadata.files(package) or []
    return next(p for p in paths if p.match(f"etc/{package}/{name}")).read_text()
