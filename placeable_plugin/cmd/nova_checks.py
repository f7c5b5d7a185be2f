"""The checks that need Nova. They ask the running services, as its service user."""

from collections.abc import Callable
from typing import Any

from keystoneauth1 import exceptions as auth_exc
from oslo_upgradecheck.upgradecheck import Code, Result

from placeable_plugin.conf import CONF
from placeable_plugin.nova_adapter import installation
from placeable_plugin.nova_adapter.calls import placement

_NOVAS_FILTERS = "nova.scheduler.filters.all_filters"
_OUR_FILTERS = "placeable_plugin.scheduler.loader.all_filters"
_OUR_FILTER = "PlaceableFilter"
#: Load balancers and the broker spread these over each service's workers.
_PINGS = 24
_LEDGER_ADVICE = {
    403: "Placement refuses Nova's user. Give the user in [placement] the service "
    "or admin role.",
    404: "A Placement worker runs without this version of the guard. Have every "
    "worker serve placeable_plugin.ledger.wsgi, and restart it.",
}


def load(files: list[str]) -> list[tuple[str, Callable[[], Result]]]:
    """:param files: the arguments that name the configuration files"""
    installation.configure(files)
    return [
        ("Placement hook", _placement_hook),
        ("Scheduler hook", _scheduler_hook),
        ("API hook", _api_hook),
    ]


def _placement_hook() -> Result:
    try:
        answers = placement.probe(_PINGS, installation.placement_adapter())
    except auth_exc.ClientException as exc:
        return Result(Code.FAILURE, f"Placement cannot be reached: {exc}")
    if not (failed := [answer for answer in answers if answer.status_code != 200]):
        return Result(Code.SUCCESS)
    status = failed[0].status_code
    advice = _LEDGER_ADVICE.get(
        status, f"The ledger answers {status}. Run 'placeable-manage db sync'."
    )
    return Result(
        Code.FAILURE,
        f"{advice} {len(failed)} of {_PINGS} requests failed. The worker is the one "
        f"whose log has {failed[0].headers.get('x-openstack-request-id')}.",
    )


def _scheduler_hook() -> Result:
    """Ask every running scheduler, and read this file if it is a scheduler's."""
    try:
        running = installation.running_schedulers()
    except Exception as exc:
        said = f"The running schedulers could not be asked: {exc}"
        return _failure(_filter_advice()) or Result(Code.WARNING, said)
    advice = []
    if lacking := [host for host, has_plugin in running.items() if not has_plugin]:
        advice.append(
            f"The scheduler on {', '.join(lacking)} runs without Placeable. Enable "
            f"{_OUR_FILTER} in its nova.conf, and restart it."
        )
    sources = (
        CONF.get_location(name, "filter_scheduler")
        for name in ("available_filters", "enabled_filters")
    )
    if not running or any(one and one.location.is_user_controlled for one in sources):
        advice += _filter_advice()
    return _failure(advice) or Result(Code.SUCCESS)


def _failure(advice: list[str]) -> Result | None:
    return Result(Code.FAILURE, " ".join(advice)) if advice else None


def _filter_advice() -> list[str]:
    options = CONF.filter_scheduler
    try:
        available = installation.available_filters()
    except ImportError as exc:
        return [f"Correct [filter_scheduler] available_filters: {exc}"]
    advice = []
    if lost := sorted(set(options.enabled_filters) - available - {_OUR_FILTER}):
        advice.append(
            f"The scheduler cannot start without {', '.join(lost)}. Setting "
            f"available_filters replaces its default, so repeat {_NOVAS_FILTERS}."
        )
    if _OUR_FILTER not in available:
        advice.append(f"Add {_OUR_FILTERS} to [filter_scheduler] available_filters.")
    if _OUR_FILTER not in options.enabled_filters:
        advice.append(f"Add {_OUR_FILTER} to [filter_scheduler] enabled_filters.")
    return advice


def _api_hook() -> Result:
    try:
        session, url = _capabilities_route()
        for _ in range(_PINGS):
            headers = dict(placement.THEN_HANG_UP)
            answer = session.get(url, headers=headers, raise_exc=False)
            if answer.status_code != 200:
                return _explain(answer)
    except auth_exc.ClientException as exc:
        return Result(Code.FAILURE, f"The compute API cannot be reached: {exc}")
    return Result(Code.SUCCESS)


def _explain(answer: Any) -> Result:
    if answer.status_code == 403:
        return Result(
            Code.WARNING,
            "The filter is mounted, but Nova's user may not ask it whether the "
            "schedulers answer. Run 'openstack capacity claim list' as an admin.",
        )
    if answer.status_code == 404:
        return Result(
            Code.FAILURE,
            "An API worker does not serve /os-placeable. Add the placeable filter "
            "after keystonecontext in api-paste.ini, or serve "
            "placeable_plugin.api.wsgi, and restart every nova-api.",
        )
    try:
        said = answer.json()["error"]["message"]
    except (ValueError, KeyError):  # Such as a load balancer's own page.
        said = "Read nova-api's log."
    return Result(
        Code.FAILURE,
        f"The compute API answers {answer.status_code} at /os-placeable. {said} "
        "Mend any check above, and restart the services that it concerns.",
    )


def _capabilities_route() -> tuple[Any, str]:
    session = installation.placement_adapter().session
    endpoint = session.auth.get_access(session).service_catalog.url_for(
        service_type="compute",
        interface=CONF.placement.valid_interfaces,
        region_name=CONF.placement.region_name,
    )
    return session, f"{endpoint.rstrip('/')}/os-placeable"
