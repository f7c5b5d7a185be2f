"""Who may call the ledger. Placement's policy file overrides these rules."""

from typing import Any

from oslo_policy import policy

from placeable_plugin.core.protocol import registry, wire


def rule_name(call_type: type[wire.LedgerCall[Any]]) -> str:
    return f"placeable:ledger:{call_type.call_name}"


def list_rules() -> list[policy.RuleDefault]:
    return [
        policy.DocumentedRuleDefault(
            rule_name(call_type),
            "role:admin or role:service",
            "A call that Placeable makes from nova-api or nova-scheduler.",
            [{"method": "POST", "path": call_type.path()}],
            scope_types=["project"],
        )
        for call_type in registry.TO_THE_LEDGER
    ]
