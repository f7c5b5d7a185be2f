"""Copies of Nova's logic beside their originals, where that needs no cloud.

``tests.functional.nova_adapter.test_short_cuts`` compares the others.
"""

import copy
import datetime
import itertools
import types

import testtools
from nova import objects
from nova.pci import stats
from nova.scheduler import host_manager
from oslo_config import fixture as config
from oslo_utils import fixture as times

from placeable_plugin.conf import CONF
from placeable_plugin.core.model.hardware import GuestCell, Needs
from placeable_plugin.core.walk.hardware.machine import Want
from placeable_plugin.nova_adapter import cells
from placeable_plugin.nova_adapter.hardware.machine import NovaMachine
from placeable_plugin.nova_adapter.hosts import nodes
from placeable_plugin.nova_adapter.hosts.device_pools import DevicePools
from placeable_plugin.nova_adapter.walk.preparation import NovaShape
from tests.campaigns.caution import compute
from tests.unit.core.plain import shape

NOW = datetime.datetime(2030, 1, 1)


def node(host="a", name="a", **service):
    row = [name, name, "", *map(service.get, cells.SERVICE_COLUMNS)]
    return nodes.Node(name, host, name, "cell", False, "", row)


class TestHeard(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.config = self.useFixture(config.Config(CONF))
        self.useFixture(times.TimeFixture(NOW))

    def heard(self, ago, **flags):
        when = str(NOW - datetime.timedelta(seconds=ago))
        return node(last_seen_up=when, created_at=when, **flags)

    def test_it_agrees_with_novas_driver_on_each_side_of_the_limit(self):
        limit = CONF.service_down_time
        ages = -limit - 1, -limit + 1, 0, limit - 1, limit + 1
        for ago, disabled, down in itertools.product(ages, (0, 1), (0, 1)):
            one = self.heard(ago, disabled=disabled, forced_down=down)
            novas = one.state(NOW)
            self.assertEqual(
                novas.is_up and not novas.disabled,
                one.is_enabled_and_heard(*nodes.lately(NOW)),
                (ago, disabled, down),
            )

    def test_under_another_driver_it_is_never_sure(self):
        self.config.config(servicegroup_driver="mc")
        self.assertFalse(self.heard(0).is_enabled_and_heard(*nodes.lately(NOW)))


class TestSentElsewhere(testtools.TestCase):
    def test_it_leaves_the_hosts_that_nova_gives_to_its_filters(self):
        objects.register_all()
        # Its constructor reads the cells. With no filters, all that reach them pass.
        manager = object.__new__(host_manager.HostManager)
        manager.enabled_filters = []
        manager.filter_handler = host_manager.filters.HostFilterHandler()
        ours = [node("A", "a1"), node("A", "a2"), node("b", "b1")]
        states = [types.SimpleNamespace(host=n.host, nodename=n.name) for n in ours]
        for ignored, hosts, names, destination in itertools.product(
            (None, ["a"]),
            (None, ["a"], ["B"]),
            (None, ["a2"]),
            (None, ("A", None), ("A", "a1"), ("b", None)),
        ):
            spec = objects.RequestSpec(
                ignore_hosts=ignored,
                force_hosts=hosts,
                force_nodes=names,
                requested_destination=destination
                and objects.Destination(host=destination[0], node=destination[1]),
            )
            prepared = NovaShape(shape(), None, {}, spec=spec)
            novas = manager.get_filtered_hosts(states, spec)
            self.assertEqual(
                sorted(state.nodename for state in novas),
                [one.name for one in ours if not prepared.sent_elsewhere(one)],
                (ignored, hosts, names, destination),
            )


class TestLandings(testtools.TestCase):
    def test_a_guest_with_very_many_choices_of_page_size_is_not_enumerated(self):
        objects.register_all()
        cell = GuestCell(1, 0, 1024, "any")
        for host_cells in (2, 32):
            size = compute.Size(host_cells, 1, 2, 2, 4, 4, (), 0)
            machine = NovaMachine(compute.Compute(size).record({}), {})
            (guest,) = machine.guests([Want(Needs((cell,) * 32), {})])
            self.assertEqual({frozenset()}, guest.variants)


class TestDevicePools(testtools.TestCase):
    def test_a_copy_is_consumed_as_novas_is_and_leaves_the_original_alone(self):
        objects.register_all()
        novas = stats.PciDeviceStats(None)
        novas.pools = [{**compute.GPU, "numa_node": n, "count": 2} for n in (0, 1)]
        ours, before = DevicePools.like(novas), copy.deepcopy(novas.pools)
        copies = list(map(copy.deepcopy, (novas, ours)))
        for one in copies:
            one.apply_requests(
                compute.Kind(1, 1, gpus=3).spec().pci_requests.requests, None
            )
        self.assertEqual(
            [[before[1] | {"count": 1}]] * 2, [one.pools for one in copies]
        )
        self.assertEqual(before, ours.pools)
