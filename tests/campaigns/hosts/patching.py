"""Wraps a function of a host for the rest of the process."""

import functools


def around(owner, name):
    """Replace an attribute with the decorated function, which is given it first."""
    stock = getattr(owner, name)

    def replace(function):
        @functools.wraps(stock)
        def replacement(*args, **kwargs):
            return function(stock, *args, **kwargs)

        setattr(owner, name, replacement)

    return replace
