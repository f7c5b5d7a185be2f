"""Finds the request filters, filters and weighers of the installed Nova."""

import subprocess
import sys


def settings() -> set[str]:
    """Their names. Another process imports Nova, which registers global options."""
    command = [sys.executable, "-W", "ignore", "-P", __file__]
    return set(subprocess.check_output(command, text=True).split())


def _print_names() -> None:
    from nova import objects

    objects.register_all()

    from nova.scheduler import filters, request_filter, weights

    found = (
        *request_filter.ALL_REQUEST_FILTERS,
        *filters.all_filters(),
        *weights.all_weighers(),
    )
    print(*(each.__name__ for each in found))


if __name__ == "__main__":
    _print_names()
