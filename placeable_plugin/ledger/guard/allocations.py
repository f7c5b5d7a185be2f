"""Wraps Placement's allocation writes in the guard's transaction."""

from collections.abc import Callable
from typing import Any

import webob
import webob.exc
from oslo_log import log as logging

from placeable_plugin.core import errors
from placeable_plugin.core.admission import floors as admission
from placeable_plugin.core.model import resources
from placeable_plugin.core.model.providers import MISSING
from placeable_plugin.core.protocol.allocation_key import FAULT, STALE
from placeable_plugin.ledger import private
from placeable_plugin.ledger.db import faults, suspension, transaction
from placeable_plugin.ledger.db.room import floors, inventories
from placeable_plugin.ledger.db.transaction import Transaction
from placeable_plugin.ledger.guard import allocation_write, other_writes
from placeable_plugin.ledger.guard.allocation_write import AllocationWrite
from placeable_plugin.ledger.guard.bindings import Bindings
from placeable_plugin.ledger.guard.hardware import HardwareCheck

LOG = logging.getLogger(__name__)


class _Refused(Exception):
    """Placement's handler said no, perhaps after deleting the consumer's rows."""


def is_guarded(context: Any) -> bool:
    return getattr(context, "placeable_guarded", False)


def wrap(handler: Any, rule: str) -> Any:
    @private.wsgify
    def guarded(request: webob.Request) -> None:
        context = request.environ["placement.context"]
        write = context.can(rule, fatal=False) and allocation_write.take_from(request)
        if not write:
            # It will be refused in Placement's own words, and must lock nothing.
            request.response = request.get_response(handler)
            return

        context.placeable_guarded = True
        run_handler = _Handler(request, handler)
        try:
            with other_writes.as_placements_errors():
                request.response = transaction.write(
                    context, lambda txn: _guard(txn, write, run_handler)
                )
        except _Refused as refused:
            (request.response,) = refused.args
        except webob.exc.HTTPConflict as conflict:
            consumers = ", ".join(write.allocations)
            LOG.info("The guard refuses an allocation to %s: %s", consumers, conflict)
            raise
        except webob.exc.HTTPException:
            raise
        except Exception as exc:
            if exc is run_handler.failure or transaction.is_outage(exc):
                raise
            faults.report(context, "guard an allocation", exc)
            message = errors.internal(context.global_id).message
            raise webob.exc.HTTPInternalServerError(message, comment=FAULT) from exc

    return guarded


class _Handler:
    """Placement's own handler of one request, which may be run several times."""

    def __init__(self, request: webob.Request, handler: Any) -> None:
        self._request, self._handler = request, handler
        #: What it last raised. That is for Placement to answer.
        self.failure: Exception | None = None

    def __call__(self) -> webob.Response:
        private.forget_lookups(self._request.environ["placement.context"])
        self._request.make_body_seekable()
        try:
            return self._request.get_response(self._handler)
        except Exception as exc:
            self.failure = exc
            raise


def _guard(
    txn: Transaction, write: AllocationWrite, run_handler: Callable[[], webob.Response]
) -> webob.Response:
    txn.require(write.providers)
    bindings = Bindings(txn, write)
    bindings.erase_ended()
    key = bindings.key
    chosen = bindings.choose(key) if key else None
    if key and key.required and not chosen:
        raise _conflict("hold_unavailable", "None of the listed holds is available.")
    hardware = HardwareCheck(txn, write, chosen)
    if hardware.is_stale() and not suspension.until(txn.session):
        detail = "The node's hardware has changed since the scheduler judged it."
        raise webob.exc.HTTPConflict(detail, comment=STALE)
    check = _RoomCheck(txn, write, bindings)

    response = run_handler()
    if response.status_code >= 300:
        raise _Refused(response)

    check.note_growth()
    hardware.record(is_known=bindings.is_known)
    if chosen:
        bindings.bind(chosen)
    bindings.settle()
    conflict = check.overbooking() or check.floor_breach()
    if conflict and not suspension.until(txn.session):
        raise conflict
    if chosen:
        LOG.debug("The guard binds hold %s to %s", chosen.hold.id, *write.allocations)
    return response


class _RoomCheck:
    """Compares the room before a write with the room after it."""

    def __init__(
        self, txn: Transaction, write: AllocationWrite, bindings: Bindings
    ) -> None:
        self._session = txn.session
        self._write = write
        self._bindings = bindings
        self._before = inventories.read(txn.session, write.providers)
        self._grown: list[resources.Amounts] = []
        self._projects: set[str] = set()
        self._slack = {}
        if bindings.floors_exist:
            self._slack = {
                project: floors.slack(txn.session, project)
                for project in set(map(str, write.projects.values()))
            }

    def note_growth(self) -> None:
        """Call once Placement has validated the body, and before holds are settled."""
        for consumer, asked in self._write.allocations.items():
            had = self._bindings.family.allocations[consumer]
            if more := resources.less(asked, had):
                self._grown.append(more)
                if not self._bindings.is_plain_move(consumer):
                    self._projects.add(str(self._write.projects[consumer]))

    def overbooking(self) -> Exception | None:
        grown = [
            (p, name) for more in self._grown for p, name, _ in resources.each(more)
        ]
        was = {(p, name): self._before[p].get(name, MISSING) for p, name in grown}
        # Where nothing is held, Placement's own check is the whole of it.
        contested = {
            key: inventory
            for key, inventory in was.items()
            if inventory.held or self._bindings.bound
        }
        now = inventories.read(self._session, {p for p, _ in contested})
        for (provider, name), before in contested.items():
            if now[provider].get(name, MISSING).room < min(0, before.room):
                return _conflict(
                    "room_held",
                    f"Unable to allocate {name} on resource provider {provider}: "
                    "the room is held by a claim.",
                )
        return None

    def floor_breach(self) -> Exception | None:
        raised: set[str] = set()
        for project in self._projects & self._slack.keys():
            before, after = self._slack[project], floors.slack(self._session, project)
            gain = {name: before[name] - after[name] for name in after}
            raised.update(admission.raised(gain, before, after))
        if dimension := raised and floors.read(self._session).short_in(sorted(raised)):
            return _conflict(
                "room_promised",
                f"Unable to allocate {dimension}: the room is promised to claims.",
            )
        return None


def _conflict(code: str, detail: str) -> Exception:
    # Nova tries its next host on any code but placement.concurrent_update.
    return webob.exc.HTTPConflict(detail, comment=f"placeable.{code}")
