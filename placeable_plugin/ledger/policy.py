"""Who may call the ledger. The rules live in Placement's policy file."""

from oslo_policy import policy

from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.protocol import report_calls, wire


def rule_name(call_type: type[wire.Call]) -> str:
    return f"placeable:ledger:{call_type.call_name}"


def list_rules() -> list[policy.RuleDefault]:
    return [
        policy.DocumentedRuleDefault(
            rule_name(call_type),
            "role:admin or role:service",
            "A call that Placeable makes from nova-api or nova-scheduler.",
            [{"method": "POST", "path": calls.PATH + call_type.call_name}],
            scope_types=["project"],
        )
        for call_type in wire.Call.__subclasses__()
        if call_type.__module__ == calls.__name__
        or call_type is report_calls.ReadCensus
    ]
