"""Makes a 503 final: after one, the change that it answers can no longer be written."""

import datetime
import time
import uuid
from collections.abc import Callable
from typing import TypeVar

from oslo_log import log as logging

from placeable_plugin.conf import CONF
from placeable_plugin.core import errors
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.protocol import wire
from placeable_plugin.nova_adapter.calls import ledger
from placeable_plugin.nova_adapter.context import Context

LOG = logging.getLogger(__name__)

T = TypeVar("T")

#: The seconds for which one reading of the ledger's clock serves.
_CLOCK_AGE = 60
#: The seconds that each try at a cancellation gets, and the pause after it.
_CANCELLING, _PAUSE = 5, 0.5

#: The ledger's time, and this process's monotonic time just after it was read.
_clock = datetime.datetime.min, float("-inf")


def run(context: Context, project_id: str, change: Callable[[calls.Attempt], T]) -> T:
    """Make a change under a new attempt, and settle that if its outcome is unknown."""
    allowed = CONF.placeable.max_booking_time
    deadline = _ledgers_time(context) + datetime.timedelta(seconds=allowed)
    attempt, over = (
        calls.Attempt(str(uuid.uuid4()), deadline),
        time.monotonic() + allowed,
    )
    try:
        return change(attempt)
    except errors.Error as error:
        if error.fields.pop(wire.IN_DOUBT, False):
            _settle(context, calls.CancelAttempt(project_id, attempt), over)
        raise


def _settle(context: Context, cancel: calls.CancelAttempt, over: float) -> None:
    """Return once the attempt is cancelled, or its deadline has passed."""
    while True:
        try:
            return ledger.call(context, cancel, timeout=_CANCELLING)
        except errors.Error as error:
            if time.monotonic() > over + _PAUSE:
                LOG.warning("An attempt was outwaited, and not cancelled: %s", error)
                return None
        time.sleep(_PAUSE)


def _ledgers_time(context: Context) -> datetime.datetime:
    """Never ahead of the real one, so a deadline passes there no later than here."""
    global _clock
    if time.monotonic() - _clock[1] > _CLOCK_AGE:
        _clock = ledger.call(context, calls.ReadClock()), time.monotonic()
    read, at = _clock
    return read + datetime.timedelta(seconds=time.monotonic() - at)
