"""What ``placeable-status`` learns from Nova's configuration and running services."""

from typing import Any

from nova import config, exception, objects, rpc, utils
from nova import context as nova_context
from nova.scheduler import filters

from placeable_plugin.conf import CONF
from placeable_plugin.nova_adapter.calls import scheduler


def configure(arguments: list[str]) -> None:
    """:param arguments: those that name the configuration files"""
    objects.register_all()
    config.parse_args(["placeable-status", *arguments], [], init_rpc=False)


def placement_adapter() -> Any:
    """A keystoneauth adapter that is signed in as Nova's user."""
    return utils.get_ksa_adapter("placement")


def running_schedulers() -> dict[str, bool]:
    """For each host whose scheduler answers, whether it has the plugin."""
    rpc.init(CONF)
    return scheduler.probe(nova_context.get_admin_context())


def available_filters() -> set[str]:
    """:raises ImportError: if ``available_filters`` names something that is missing"""
    paths = CONF.filter_scheduler.available_filters
    try:
        classes = filters.HostFilterHandler().get_matching_classes(paths)
    except exception.ClassNotFound as exc:
        raise ImportError(str(exc)) from exc
    return {one.__name__ for one in classes}
