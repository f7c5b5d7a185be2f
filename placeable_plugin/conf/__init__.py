"""The ``[placeable]`` options of nova.conf.

The ledger's ceilings are here too. They travel with each booking, so Placement
needs no options of its own.
"""

from oslo_config import cfg

GROUP = cfg.OptGroup("placeable", title="Dry runs and holds")
_DAY = 86400

_API = [
    cfg.ListOpt(
        "enabled_extensions",
        default=["dry_run", "claims", "reports"],
        help="The API extensions to serve. Each adds one capability.",
    ),
    cfg.IntOpt(
        "max_dry_run_members",
        default=64,
        min=1,
        mutable=True,
        help="The most members that one dry run may ask about.",
    ),
    cfg.IntOpt(
        "max_lifetime",
        default=30 * _DAY,
        min=1,
        max=3650 * _DAY,
        mutable=True,
        help="How many seconds ahead a claim may expire.",
    ),
    cfg.IntOpt(
        "max_holds_per_claim",
        default=1000,
        min=1,
        mutable=True,
        help="The most holds in one claim. Larger claims that exist may only shrink.",
    ),
    cfg.IntOpt(
        "max_claims_per_project",
        default=1000,
        min=0,
        mutable=True,
        help="The most active claims in one project.",
    ),
    cfg.IntOpt(
        "max_held_percent",
        default=25,
        min=0,
        max=100,
        mutable=True,
        help="The share of the cloud's capacity, in any resource class, that one "
        "project may hold unused. Quota has no disk and may be unlimited, so it "
        "cannot do this alone.",
    ),
    cfg.IntOpt(
        "retry_after",
        default=15,
        min=1,
        mutable=True,
        help="The Retry-After header of a transient error, in seconds.",
    ),
    cfg.IntOpt(
        "scheduler_timeout",
        default=20,
        min=2,
        mutable=True,
        help="The seconds without a sign of life from a scheduler, after which the "
        "API answers 503.",
    ),
    cfg.IntOpt(
        "max_booking_time",
        default=60,
        min=2,
        mutable=True,
        help="The seconds after which a request to book, change or delete a claim "
        "can no longer take effect. It is also the longest that the API waits to "
        "make a 503 final while the ledger does not answer.",
    ),
]

_SCHEDULER = [
    cfg.BoolOpt(
        "explain_faults",
        default=True,
        mutable=True,
        help="Add the stage and cause to the fault of a create that finds no host.",
    ),
    cfg.IntOpt(
        "max_walks",
        default=4,
        min=2,
        mutable=True,
        help="The dry runs and bookings in progress in one scheduler worker. Dry "
        "runs never take the last slot.",
    ),
    cfg.IntOpt(
        "max_waiting_walks",
        default=24,
        min=0,
        mutable=True,
        help="The requests that may wait for a slot in one worker. Each takes an RPC "
        "thread, so keep this well below [DEFAULT] executor_thread_pool_size.",
    ),
    cfg.FloatOpt(
        "max_walk_wait",
        default=15,
        min=0,
        mutable=True,
        help="The seconds that a request may wait for a slot before it gets a 429.",
    ),
    cfg.FloatOpt(
        "max_hold_wait",
        default=30,
        min=0,
        mutable=True,
        help="The seconds for which a create that would otherwise fail waits for a "
        "hold whose server is being deleted. It waits a minute longer for a compute "
        "that has not yet freed a deleted server's NUMA cells or devices.",
    ),
    cfg.IntOpt(
        "max_waiting_creates",
        default=16,
        min=0,
        mutable=True,
        help="The creates that may wait for such holds in one worker. Each takes an "
        "RPC thread, as those of max_waiting_walks do.",
    ),
    cfg.FloatOpt(
        "upkeep_interval",
        default=15,
        min=0.1,
        help="The seconds between passes of upkeep. One scheduler worker makes them, "
        "and another takes over once it has missed two.",
    ),
    cfg.IntOpt(
        "silence_grace_period",
        default=300,
        min=0,
        mutable=True,
        help="The seconds since its last heartbeat after which a node that Nova "
        "counts as down loses its available holds. It is also how long a hold whose "
        "node no longer suits it stays there, if it has nowhere to go.",
    ),
    cfg.IntOpt(
        "over_quota_grace_period",
        default=900,
        min=0,
        mutable=True,
        help="The seconds for which a project's servers and holds together may be "
        "over its quota, before its newest available holds are displaced.",
    ),
    cfg.IntOpt(
        "expiry_notice",
        default=300,
        min=0,
        mutable=True,
        help="How many seconds before a claim expires to send a notification.",
    ),
    cfg.IntOpt(
        "retention",
        default=7 * _DAY,
        min=0,
        mutable=True,
        help="The seconds after which ended claims and events are purged.",
    ),
]


def list_opts() -> list[tuple[cfg.OptGroup, list[cfg.Opt]]]:
    return [(GROUP, _API + _SCHEDULER)]


CONF = cfg.CONF
CONF.register_group(GROUP)
CONF.register_opts(_API + _SCHEDULER, GROUP)
