"""Every use of Placement's internals. None of them is a stable interface."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

from oslo_config import cfg
from oslo_policy import policy as oslo_policy

from placeable_plugin.core import requirements

requirements.check(
    "Placement",
    "placement.conf:register_opts",
    "placement.db.sqlalchemy.models:ResourceProvider.__table__",
    "placement.db_api:placement_context_manager",
    "placement.exception:ConcurrentUpdateDetected",
    "placement.handler:ROUTE_DECLARATIONS",
    "placement.objects.allocation:_set_allocations.__wrapped__",
    "placement.policies.allocation:ALLOC_MANAGE",
    "placement.policies.allocation:ALLOC_UPDATE",
    "placement.policy:_ENFORCER",
    "placement.util:wsgi_path_item",
    "placement.wsgi:init_application",
    "placement.wsgi_wrapper:PlacementWsgify",
)

from placement import conf, db_api, exception, handler, policy, util, wsgi, wsgi_wrapper
from placement.db.sqlalchemy import models
from placement.objects import allocation
from placement.policies import allocation as allocation_policy

providers = models.ResourceProvider.__table__
inventories = models.Inventory.__table__
allocations = models.Allocation.__table__
classes = models.ResourceClass.__table__
traits = models.Trait.__table__
provider_traits = models.ResourceProviderTrait.__table__
aggregates = models.PlacementAggregate.__table__
provider_aggregates = models.ResourceProviderAggregate.__table__
consumers = models.Consumer.__table__
projects = models.Project.__table__

database = db_api.placement_context_manager
routes: dict[str, dict[str, Any]] = handler.ROUTE_DECLARATIONS
wsgify = wsgi_wrapper.PlacementWsgify
path_item = util.wsgi_path_item
init_application = wsgi.init_application
ConcurrentUpdate = exception.ConcurrentUpdateDetected

#: Each route that writes allocations, with the policy rule that it checks.
ALLOCATION_WRITES = (
    ("/allocations/{consumer_uuid}", "PUT", allocation_policy.ALLOC_UPDATE),
    ("/allocations", "POST", allocation_policy.ALLOC_MANAGE),
)
ALLOCATION_DELETE = "/allocations/{consumer_uuid}", "DELETE"
#: Each other route that writes a provider's row, which a booking locks.
PROVIDER_WRITES = [
    (path, method)
    for path, methods in routes.items()
    for method in methods
    if path.startswith(("/resource_providers/{uuid}", "/reshaper")) and method != "GET"
]


def offline_context() -> Any:
    return db_api.DbContext()


def register_options(config: cfg.ConfigOpts) -> None:
    conf.register_opts(config)


def connect(config: cfg.ConfigOpts) -> None:
    db_api.configure(config)


def register_rules(rules: Iterable[oslo_policy.RuleDefault]) -> None:
    """Add rules to Placement's own, so that its policy file governs them too."""
    enforcer = policy._ENFORCER
    enforcer.register_defaults(
        [rule for rule in rules if rule.name not in enforcer.registered_rules]
    )
    enforcer.load_rules(force_reload=True)


def forget_lookups(context: Any) -> None:
    """Drop what a request learnt in a transaction that was rolled back."""
    context.ct_cache.clear()


def leave_retries_to(is_guarded: Callable[[Any], bool]) -> None:
    """Stop Placement from retrying a deadlock after the guard's locks are lost."""
    retrying = allocation._set_allocations

    @functools.wraps(retrying)
    def set_allocations(context: Any, allocs: Any) -> Any:
        return (retrying.__wrapped__ if is_guarded(context) else retrying)(
            context, allocs
        )

    allocation._set_allocations = set_allocations
