"""Runs Placement's other writes again when they lose a race with a booking.

Placement answers 500 to such a loss, and Nova does not try again: it fails a build,
or leaves a deleted server's allocation in its hold.
"""

from typing import Any

import webob

from placeable_plugin.ledger import private, transaction


def wrap(handler: Any, *, atomic: bool) -> Any:
    """:param atomic: the handler has several transactions, which must become one"""

    @private.wsgify
    def retried(request: webob.Request) -> None:
        def run(*txn: transaction.Transaction) -> webob.Response:
            request.make_body_seekable()
            return request.get_response(handler)

        context = request.environ["placement.context"]
        request.response = (
            transaction.write(context, run) if atomic else transaction.retrying(run)()
        )

    return retried
