"""A project's quota and usage, from Nova's own code for whichever driver is on."""

from collections.abc import Iterable
from typing import Any

from keystoneauth1 import exceptions as auth_exc
from nova import exception, objects, quota
from nova.limit import utils as limit_utils
from openstack import exceptions as sdk_exc
from oslo_limit import exception as limit_exc

from placeable_plugin.compute import private
from placeable_plugin.core import errors
from placeable_plugin.core.quota import Limit, Quota, group_key

_LEGACY = ("instances", "cores", "ram")


def read(
    context: Any, project_id: str, classes: Iterable[str], user_id: str | None = None
) -> Quota:
    """:param user_id: also apply this user's own quota, as a create does"""
    try:
        if limit_utils.use_unified_limits():
            return _unified(context, project_id, classes)
        return _legacy(context, project_id, user_id)
    except (
        auth_exc.ClientException,
        exception.UsagesRetrievalFailed,
        limit_exc.SessionInitError,
        sdk_exc.SDKException,
    ) as exc:
        raise errors.unavailable("The quota service") from exc


def of_groups(context: Any, groups: Iterable[Any], user_id: str) -> Quota:
    """How many members a create may add to each server group."""
    found: Quota = {}
    name = "server_group_members"
    for group in groups:
        limit = _limits(context, group.project_id)[name]["limit"]
        if limit >= 0:
            count = objects.Quotas.count_as_dict(context, name, group, user_id)
            found[group_key(group.uuid)] = Limit(limit, count["user"][name])
    return found


def _limits(context: Any, project_id: str) -> dict[str, dict[str, int]]:
    return quota.QUOTAS.get_project_quotas(context, project_id, usages=False)


def _legacy(context: Any, project_id: str, user_id: str | None) -> Quota:
    scopes = {"project": _limits(context, project_id)}
    own = user_id and objects.Quotas.get_all_by_project_and_user(
        context, project_id, user_id
    )
    if own and not own.keys().isdisjoint(_LEGACY):
        scopes["user"] = quota.QUOTAS.get_user_quotas(
            context, project_id, user_id, usages=False
        )
    limited = [
        (scope, name, limits[name]["limit"])
        for scope, limits in scopes.items()
        for name in _LEGACY
        if limits[name]["limit"] >= 0
    ]
    if not limited:
        return {}
    counts = objects.Quotas.count_as_dict(
        context, "instances", project_id, user_id=user_id if "user" in scopes else None
    )
    figures = [
        (name, Limit(limit, counts[scope][name])) for scope, name, limit in limited
    ]
    # Of a project's and a user's, the one with less left comes last and wins.
    return dict(
        sorted(
            figures,
            key=lambda item: (_LEGACY.index(item[0]), item[1].used - item[1].limit),
        )
    )


def _unified(context: Any, project_id: str, classes: Iterable[str]) -> Quota:
    names = {"servers": "instances"} | {
        f"class:{name}": name for name in sorted(classes)
    }
    usage = private.limit_enforcer(context, project_id).calculate_usage(
        project_id, list(names)
    )

    def enforced(name: str) -> bool:
        # A limit that was never registered also reads as 0.
        over = limit_exc.OverLimitInfo(name, usage[name].limit, usage[name].usage, 1)
        return limit_utils.should_enforce(
            limit_exc.ProjectOverLimit(project_id, [over])
        )

    return {
        ours: Limit(usage[name].limit, usage[name].usage)
        for name, ours in names.items()
        if enforced(name)
    }
