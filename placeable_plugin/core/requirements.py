"""Checks at start-up that a host still has the names that the plugin uses."""

import pkgutil


class UnsupportedHost(Exception):
    pass


def check(host: str, *names: str) -> None:
    """:param names: each as ``package.module:attribute.path``"""
    missing = []
    for name in names:
        try:
            pkgutil.resolve_name(name)
        except (ImportError, AttributeError) as exc:
            missing.append(f"{name} ({exc})")
    if missing:
        raise UnsupportedHost(
            f"Placeable does not support this {host}, which lacks "
            f"{', '.join(missing)}. Install a release of Placeable that supports "
            "it, or take Placeable out of this service's configuration."
        )
