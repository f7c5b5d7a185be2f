"""A project's quota and usage, from Nova's own code for whichever driver is on."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

from keystoneauth1 import exceptions as auth_exc
from nova import exception, objects, quota
from nova.limit import utils as limit_utils
from openstack import exceptions as sdk_exc
from oslo_limit import exception as limit_exc
from oslo_limit import limit

from placeable_plugin.conf import CONF
from placeable_plugin.core import errors
from placeable_plugin.core.admission.quota import Allowance, Quota, group_key
from placeable_plugin.core.model.claim import digest
from placeable_plugin.core.model.shape import Shape
from placeable_plugin.nova_adapter import private

_LEGACY = ("instances", "cores", "ram")
_LEGACY_OPTIONS = ("driver", "count_usage_from_placement", *_LEGACY)
_UNIFIED_OPTIONS = (
    "driver",
    "unified_limits_resource_strategy",
    "unified_limits_resource_list",
)
_ENDPOINT_OPTIONS = (
    "endpoint_id",
    "endpoint_region_name",
    "endpoint_service_name",
    "endpoint_service_type",
)
_AWAY = (
    auth_exc.ConnectionError,
    auth_exc.DiscoveryFailure,
    auth_exc.HttpError,
    sdk_exc.HttpException,
)


def read(
    context: Any, project_id: str, classes: Iterable[str], user_id: str | None = None
) -> Quota:
    """:param user_id: also apply this user's own quota, as a create does"""
    with _telling_outages():
        if limit_utils.use_unified_limits():
            return _unified(context, project_id, classes)
        return _legacy(context, project_id, user_id)


@contextlib.contextmanager
def _telling_outages() -> Iterator[None]:
    try:
        yield
    except (
        auth_exc.ClientException,
        exception.UsagesRetrievalFailed,
        limit_exc.SessionInitError,
        sdk_exc.SDKException,
    ) as exc:
        if _is_misconfigured(exc):
            raise
        raise errors.unavailable("The quota service") from exc


def settings() -> str:
    """A digest of the options that decide what `read` returns in this process."""
    if limit_utils.use_unified_limits():
        groups = {"quota": _UNIFIED_OPTIONS, "oslo_limit": _ENDPOINT_OPTIONS}
    else:
        groups = {"quota": _LEGACY_OPTIONS}
    return digest(
        {
            name: CONF[group][name]
            for group, names in groups.items()
            for name in names
            if name in CONF[group]
        }
    )


def of_shapes(
    context: Any, project_id: str, shapes: list[Shape], user_id: str | None = None
) -> Quota:
    """Every quota that creates of these shapes would meet."""
    classes = {name for shape in shapes for name in shape.size}
    groups = {shape.group for shape in shapes if shape.group}
    return read(context, project_id, classes, user_id) | _of_groups(context, groups)


def _of_groups(context: Any, uuids: Iterable[str]) -> Quota:
    """How many members the caller's creates may add to each server group."""
    found: Quota = {}
    for uuid in sorted(uuids):
        try:
            group = objects.InstanceGroup.get_by_uuid(context.elevated(), uuid)
        except exception.InstanceGroupNotFound:
            continue  # It was deleted after the booking, and limits nothing now.
        with _telling_outages():
            if allowance := _of_group(context, group):
                found[group_key(uuid)] = allowance
    return found


def _of_group(context: Any, group: Any) -> Allowance | None:
    name = "server_group_members"
    if limit_utils.use_unified_limits():
        # As in Nova's enforce_db_limit: no project's own limit, and every member.
        enforcer = limit.Enforcer(lambda *_: {name: len(group.members)})
        usage = enforcer.calculate_usage(None, [name])[name]
        return Allowance(usage.limit, usage.usage) if _enforced(name, usage) else None
    if (most := _limits(context, group.project_id)[name]["limit"]) < 0:
        return None
    count = objects.Quotas.count_as_dict(context, name, group, context.user_id)
    return Allowance(most, count["user"][name])


def _is_misconfigured(exc: BaseException | None) -> bool:
    """Whether ``[oslo_limit]`` is wrong, as opposed to Keystone being away."""
    if isinstance(exc, limit_exc.SessionInitError):
        exc = exc.__cause__ or exc.__context__
        return not isinstance(exc, _AWAY) or _is_misconfigured(exc)
    status = getattr(exc, "http_status", None) or getattr(exc, "status_code", None)
    return status in (401, 403)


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
        (name, Allowance(most, counts[scope][name])) for scope, name, most in limited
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

    return {
        ours: Allowance(usage[name].limit, usage[name].usage)
        for name, ours in names.items()
        if _enforced(name, usage[name])
    }


def _enforced(name: str, usage: Any) -> bool:
    """Whether Nova applies a unified limit. One never registered also reads as 0."""
    over = limit_exc.OverLimitInfo(name, usage.limit, usage.usage, 1)
    return limit_utils.should_enforce(limit_exc.ProjectOverLimit(None, [over]))
