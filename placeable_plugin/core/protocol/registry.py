"""Every call of the protocol, by the part that answers it."""

from typing import Any

from placeable_plugin.core.protocol import (
    ledger_calls,
    report_calls,
    scheduler_calls,
    upkeep_calls,
    wire,
)

_MODULES = {
    module.__name__
    for module in (ledger_calls, report_calls, scheduler_calls, upkeep_calls)
}


def _declared(kind: Any) -> list[Any]:
    calls = (one for one in kind.__subclasses__() if one.__module__ in _MODULES)
    return sorted(calls, key=lambda one: one.call_name)


TO_THE_LEDGER: list[type[wire.LedgerCall[Any]]] = _declared(wire.LedgerCall)
TO_A_SCHEDULER: list[type[wire.SchedulerCall[Any]]] = _declared(wire.SchedulerCall)
