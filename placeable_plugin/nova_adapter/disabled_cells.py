"""Reads of disabled cells, which must not hold up the work on the others.

Operators disable a cell to repair it, so its database may hang. Nova would wait a
minute for it, in a pool of five threads that every create needs.
"""

import threading
import time
from collections.abc import Callable, Iterable
from concurrent import futures
from typing import Any

from nova import context as nova_context
from oslo_log import log as logging

LOG = logging.getLogger(__name__)

#: The seconds that a disabled cell gets to answer, when others are read with it.
_PATIENCE = 2
#: While a read hangs, the seconds before another is tried on a new connection.
_RETRY = 60

_scatter_gather = nova_context.scatter_gather_cells
#: By cell: a read that was not answered in time, and when it began.
_overdue: dict[str, tuple[futures.Future[Any], float]] = {}


def scatter_gather(
    context: Any,
    cells: Iterable[Any],
    timeout: float,
    read: Callable[[Any], Any],
    is_disabled: Callable[[Any], bool] = lambda cell: cell.disabled,
    *,
    optional: bool = False,
) -> dict[str, Any]:
    """Nova's ``scatter_gather_cells``, to which it hands every enabled cell.

    A read of one cell alone, as for a move within it, waits as long as Nova's would,
    unless it is ``optional``.
    """
    cells, began = list(cells), time.monotonic()
    needed = len(cells) == 1 and not optional
    aside = {c.uuid: _start(context, c, read, needed) for c in cells if is_disabled(c)}
    enabled = [cell for cell in cells if cell.uuid not in aside]
    results = _scatter_gather(context, enabled, timeout, read) if enabled else {}
    deadline = began + (timeout if needed else _PATIENCE)
    for uuid, future in aside.items():
        results[uuid] = nova_context.did_not_respond_sentinel
        if future is None:
            continue
        if futures.wait([future], max(0, deadline - time.monotonic())).done:
            results[uuid] = future.result()
        else:
            LOG.warning("The disabled cell %s does not answer, and is left out", uuid)
            _overdue[uuid] = future, began
    return results


def spare_novas_own_reads(host_manager: Any) -> None:
    """Have all that runs in this scheduler worker read disabled cells in this way.

    Nova's request filters and its quota counts ask every cell.
    """

    def is_disabled(cell: Any) -> bool:
        # Nova's list of all cells is older than the manager's, which a SIGHUP renews.
        return host_manager.cells.get(cell.uuid, cell).disabled

    def replacement(
        context: Any, cells: Any, timeout: float, fn: Any, *args: Any, **kwargs: Any
    ) -> dict[str, Any]:
        return scatter_gather(
            context, cells, timeout, lambda cell: fn(cell, *args, **kwargs), is_disabled
        )

    nova_context.scatter_gather_cells = replacement


def _start(
    context: Any, cell: Any, read: Callable[[Any], Any], needed: bool
) -> futures.Future[Any] | None:
    """Begin a read, and return it unless the cell hangs and is not needed."""
    last, began = _overdue.get(cell.uuid, (None, 0.0))
    hangs = not needed and last is not None and not last.done()
    if hangs and time.monotonic() - began < _RETRY:
        return None
    future: futures.Future[Any] = futures.Future()

    def run() -> None:
        try:
            with nova_context.target_cell(context, cell) as cell_context:
                future.set_result(read(cell_context))
        except Exception as exc:
            LOG.warning("The disabled cell %s cannot be read: %r", cell.uuid, exc)
            future.set_result(exc)

    threading.Thread(target=run, daemon=True).start()
    if hangs:
        _overdue[cell.uuid] = future, time.monotonic()
        return None
    return future
