"""Does to the hosts' test fixtures what an operator does to a cloud."""

from nova import conf
from nova.api import wsgi
from nova.scheduler import manager
from nova.scheduler.client import report
from placement.tests import fixtures as placement_fixtures
from placement.tests.unit import policy_fixture

from placeable_plugin.api import middleware
from placeable_plugin.ledger import deploy, policy, private
from placeable_plugin.ledger.db import schema
from placeable_plugin.nova_adapter import private as novas_private
from placeable_plugin.sandbox.config import PLUGIN_FILTER, PLUGIN_FILTERS
from placeable_plugin.scheduler.upkeep import passes
from tests.campaigns.hosts.patching import around


class _ThroughNovasClient:
    """Nova's tests replace its Placement client's verbs, and leave no adapter below."""

    def request(self, url, method, *, json, microversion=None, **options):
        send = getattr(report.report_client_singleton(), method.lower())
        return send(url, json, microversion, options.get("global_request_id"))

    def post(self, url, **options):
        return self.request(url, "POST", **options)


def load():
    """For the rest of this process."""
    deploy.install()
    novas_private.placement_adapter = _ThroughNovasClient
    # Its timer would outlive the test, and run against the next one's databases.
    passes.Upkeep.start = lambda self: None

    @around(placement_fixtures.Database, "generate_schema_create_all")
    def add_tables(stock, self, engine):
        stock(self, engine)
        schema.db_sync(engine)

    @around(policy_fixture.PolicyFixture, "setUp")
    def add_rules(stock, self):
        stock(self)
        private.register_rules(policy.list_rules())

    @around(manager.SchedulerManager, "__init__")
    def add_scheduler_filter(stock, self, *args, **kwargs):
        # Many tests choose filters of their own, so ours is added at the last moment.
        for option, ours in (
            ("available_filters", PLUGIN_FILTERS),
            ("enabled_filters", PLUGIN_FILTER),
        ):
            values = dict.fromkeys([*conf.CONF.filter_scheduler[option], ours])
            conf.CONF.set_override(option, list(values), "filter_scheduler")
        stock(self, *args, **kwargs)

    @around(wsgi.Loader, "load_app")
    def add_api_filter(stock, self, name):
        application = stock(self, name)
        if name == "osapi_compute":
            middleware.mount(application)
        return application
