"""Gives the claims of format 1 the hardware that their shapes need."""

from placeable_plugin.core.protocol import ledger_calls, upkeep_calls
from placeable_plugin.nova_adapter import specs
from placeable_plugin.nova_adapter.calls import faults, ledger
from placeable_plugin.nova_adapter.context import Context


def record(context: Context, work: upkeep_calls.UpkeepWork) -> None:
    for claim_id in work.without_needs:
        job = f"work out the hardware of claim {claim_id}"
        with faults.contained(context, "scheduler", job):
            this = ledger_calls.ListClaims(id=claim_id, with_holds=False)
            for claim in ledger.call(context, this):
                shapes = [specs.with_needs(context, shape) for shape in claim.shapes]
                ledger.call(
                    context,
                    upkeep_calls.RecordNeeds(claim.id, claim.updated_at, shapes),
                )
