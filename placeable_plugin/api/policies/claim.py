"""The rules for claims."""

from placeable_plugin.api.policies.base import ADMIN, MEMBER, READER, rule

RULES = [
    rule("claims:create", MEMBER, "Book a claim.", "POST /claims"),
    rule("claims:index", READER, "List claims.", "GET /claims"),
    rule("claims:show", READER, "Show a claim.", "GET /claims/{id}"),
    rule("claims:update", MEMBER, "Change or renew a claim.", "PUT /claims/{id}"),
    rule("claims:delete", MEMBER, "Delete a claim.", "DELETE /claims/{id}"),
    rule(
        "claims:rebook",
        MEMBER,
        "Book displaced holds again.",
        "POST /claims/{id}/rebook",
    ),
    rule(
        "claims:limits",
        ADMIN,
        "Set a claim's aggregate limits.",
        "POST /claims",
        "PUT /claims/{id}",
    ),
    rule(
        "claims:any_share",
        ADMIN,
        "Book a project's held room past max_held_percent.",
        "POST /claims",
        "PUT /claims/{id}",
        "POST /claims/{id}/rebook",
    ),
]
