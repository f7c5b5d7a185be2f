"""Finds the projects whose use has pushed their available holds over quota."""

import math
import random

from oslo_log import log as logging

from placeable_plugin.conf import CONF
from placeable_plugin.core.protocol import upkeep_calls
from placeable_plugin.nova_adapter import quota
from placeable_plugin.nova_adapter.calls import faults, ledger
from placeable_plugin.nova_adapter.context import Context

LOG = logging.getLogger(__name__)

#: Every project is checked about this often in a grace period.
_ROUNDS = 2


class QuotaChecks:
    def __init__(self) -> None:
        # A worker that takes over upkeep must not always begin with the same ones.
        self._turn = random.getrandbits(32)
        self._unchecked: set[str] = set()

    def enforce(self, context: Context, work: upkeep_calls.UpkeepWork) -> None:
        ours, grace = quota.settings(), CONF.placeable.over_quota_grace_period
        # A scheduler need not have the API's [quota], and its defaults may be lower.
        checked = {p for p, theirs in work.projects.items() if theirs == ours}
        self._report(work.projects.keys() - checked)
        for project_id in sorted({*work.over_quota, *self._next(sorted(checked))}):
            with faults.contained(context, "scheduler", f"read {project_id}'s quota"):
                figures = {}
                if project_id in checked:
                    figures = quota.read(context, project_id, work.classes)
                if figures or project_id in work.over_quota:
                    ledger.call(
                        context, upkeep_calls.EnforceQuota(project_id, figures, grace)
                    )

    def _next(self, projects: list[str]) -> list[str]:
        """Those whose turn it is."""
        options = CONF.placeable
        passes = options.over_quota_grace_period / options.upkeep_interval / _ROUNDS
        count = math.ceil(len(projects) / max(1, passes))
        first, self._turn = self._turn, self._turn + count
        return [projects[(first + step) % len(projects)] for step in range(count)]

    def _report(self, unchecked: set[str]) -> None:
        if new := unchecked - self._unchecked:
            LOG.warning(
                "Upkeep does not check the quota of %s. This scheduler's [quota] and "
                "[oslo_limit] differ from those that the API had at the last booking.",
                ", ".join(sorted(new)),
            )
        self._unchecked = unchecked
