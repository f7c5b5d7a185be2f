"""The roles that the rules default to, and how a rule is declared."""

from typing import Any

from oslo_policy import policy

ADMIN = "role:admin"
READER = "role:admin or (role:reader and project_id:%(project_id)s)"
MEMBER = "role:admin or (role:member and project_id:%(project_id)s)"


def rule(name: str, default: str, about: str, *routes: str) -> policy.RuleDefault:
    """:param routes: each a method and a path below ``/os-placeable``"""
    operations: Any = [
        {"method": method, "path": f"/os-placeable{path}"}
        for method, path in map(str.split, routes)
    ]
    return policy.DocumentedRuleDefault(
        f"placeable:{name}", default, about, operations, scope_types=["project"]
    )
