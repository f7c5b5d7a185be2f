"""Runs Placement's other writes again when they lose a race with a booking.

Placement answers 500 to such a loss, and Nova does not try again: it fails a build,
or leaves a deleted server's allocation in its hold.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import webob
import webob.exc

from placeable_plugin.core import errors
from placeable_plugin.ledger import private
from placeable_plugin.ledger.db import transaction


@contextlib.contextmanager
def as_placements_errors() -> Iterator[None]:
    """Answer a write that gave up on its locks with a 503 in Placement's format."""
    try:
        yield
    except errors.Error as error:
        raise webob.exc.HTTPServiceUnavailable(error.message) from error


def wrap(handler: Any, *, atomic: bool) -> Any:
    """:param atomic: the handler has several transactions, which must become one"""

    @private.wsgify
    def retried(request: webob.Request) -> None:
        def run(*txn: transaction.Transaction) -> webob.Response:
            request.make_body_seekable()
            return request.get_response(handler)

        context = request.environ["placement.context"]
        with as_placements_errors():
            request.response = (
                transaction.write(context, run) if atomic else transaction.retrying(run)
            )

    return retried
