"""Tells a part that did not answer from a fault, which it logs and counts."""

import contextlib
from collections.abc import Iterator
from typing import Any

import oslo_messaging as messaging
from keystoneauth1 import exceptions as auth_exc
from oslo_log import log as logging

from placeable_plugin.core import errors
from placeable_plugin.core.protocol import ledger_calls
from placeable_plugin.nova_adapter import cells
from placeable_plugin.nova_adapter.calls import ledger

LOG = logging.getLogger(__name__)

_SILENCES = (
    auth_exc.ConnectionError,
    auth_exc.DiscoveryFailure,
    auth_exc.HttpServerError,
    messaging.MessagingTimeout,
)
#: The seconds for which a request that has failed already waits to be counted.
_COUNTING = 5


def as_error(
    context: Any, part: errors.Part, job: str, exc: BaseException
) -> errors.Error:
    """The error to answer with. Its text never has the exception's, nor so a host.

    :param job: completes "Placeable could not"
    """
    if isinstance(exc, errors.Error):
        return exc
    if cells.is_outage(exc) or isinstance(exc, _SILENCES):
        LOG.warning("Placeable could not %s: %r", job, exc)
        return errors.unavailable(
            "Nova's database" if cells.is_outage(exc) else "A service that Nova needs"
        )
    LOG.error("Placeable could not %s", job, exc_info=exc)
    return count(context, part)


def count(context: Any, part: errors.Part) -> errors.Error:
    """Count a fault that has been logged, and return its error."""
    try:
        ledger.call(context, ledger_calls.CountFault(part), timeout=_COUNTING)
    except Exception as exc:  # The fault may be in the very code that calls the ledger.
        LOG.warning("The fault could not be counted: %r", exc)
    return errors.internal(context.global_id)


@contextlib.contextmanager
def contained(context: Any, part: errors.Part, job: str) -> Iterator[None]:
    """Let a fault end this one job and no more. An outage ends them all."""
    try:
        yield
    except Exception as exc:
        if (error := as_error(context, part, job, exc)).transient:
            raise error from exc
