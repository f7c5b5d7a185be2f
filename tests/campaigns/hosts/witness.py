"""Sees, from inside the hosts, whether each piece of work went through the plugin."""

import collections
import logging

from nova.api.openstack.compute import routes
from nova.scheduler import manager
from nova.scheduler import utils as scheduler_utils
from placement import handler

from placeable_plugin.api import middleware
from placeable_plugin.ledger.guard import allocations
from placeable_plugin.nova_adapter.scheduling import steered
from placeable_plugin.scheduler.filter import PlaceableFilter
from tests.campaigns.hosts.patching import around


class Witness(logging.Handler):
    def __init__(self):
        super().__init__(logging.WARNING)
        self._seen, self._lapses = collections.Counter(), []
        # The plugin logs each fault that it survives, such as by a fall back.
        logging.getLogger("placeable_plugin").addHandler(self)
        self._watch_api()
        self._watch_scheduler()
        self._watch_placement()

    def take(self):
        """What went through the plugin since the last call, and what did not."""
        found = self._seen, self._lapses
        self._seen, self._lapses = collections.Counter(), []
        return found

    def emit(self, record):
        self._lapses.append(f"The plugin logged: {self.format(record)}")

    def _note(self, work, through_plugin):
        if through_plugin:
            self._seen[work] += 1
        else:
            self._lapses.append(f"The plugin had no part in one of the {work}")

    def _watch_api(self):
        filtered, routed = middleware.Placeable.__call__, routes.APIRouterV21.__call__

        def mark(layer, environ, start_response):
            environ["witness.filtered"] = True
            return filtered.__get__(layer)(environ, start_response)

        def check(router, environ, start_response):
            self._note("API requests", "witness.filtered" in environ)
            return routed.__get__(router)(environ, start_response)

        middleware.Placeable.__call__, routes.APIRouterV21.__call__ = mark, check

    def _watch_scheduler(self):
        @around(manager.SchedulerManager, "_select_destinations")
        def check(stock, scheduler, context, spec, *args, **kwargs):
            # A rebuild stays on its host, so there is nothing to steer.
            if not scheduler_utils.request_is_rebuild(spec):
                filters = map(type, scheduler.host_manager.enabled_filters)
                guided = isinstance(scheduler.placement_client, steered._Guided)
                self._note("schedulings", guided and PlaceableFilter in filters)
            return stock(scheduler, context, spec, *args, **kwargs)

    def _watch_placement(self):
        @around(handler, "dispatch")
        def check(stock, environ, start_response, mapper):
            method, path = environ["REQUEST_METHOD"], environ["PATH_INFO"]
            writes = method in ("PUT", "POST") and path.startswith("/allocations")

            def respond(status, *args):
                if writes and status.startswith("2"):
                    context = environ["placement.context"]
                    self._note("allocation writes", allocations.is_guarded(context))
                return start_response(status, *args)

            return stock(environ, respond, mapper)
