"""The base class of the tests that run against a real cloud.

::

    class TestFullCloud(base.CloudTestCase):
        def test_a_server_that_fits_nowhere_fails(self):
            self.nodes("3x8:16384:100")
            flavor = self.flavor(cpus=4, memory=32768)
            server = self.create(self.tenant_a, flavor, expect="ERROR")
            self.assertIn("No valid host", server["fault"]["message"])

    class TestFullCloudOnServers(TestFullCloud):
        backend = "servers"

Run one module with ``python -m testtools.run tests.functional.test_x``. A failed
test shows the warnings and errors that the services logged during it. With
``PLACEABLE_TEST_KEEP=1`` the sandbox's directory, ``$TMPDIR/placeable-test-*``, stays.

Which cloud
    The class attributes ``backend``, ``stock``, ``options`` (as for ``--set``),
    ``cells``, ``apis``, ``schedulers`` and ``placements``. Classes that agree on
    all of them share one running sandbox. Each other combination costs a start,
    of about 8 s (embedded), 20 s (servers) or 40 s (deployed), so share ``options``
    where you can. All but ``embedded`` run only with ``PLACEABLE_TEST_SERVERS=1``.

    An option with a prefix is for one service: ``api``, ``scheduler``,
    ``conductor``, ``computes``, or one of several. It is taken literally, so the
    second line makes a scheduler without the plugin, and the third such a Placement
    worker::

        "api/quota.instances=2"
        "scheduler-2/filter_scheduler.enabled_filters=ComputeFilter"
        "placement-2/uwsgi.module=placement.wsgi.api:application"

    Nova's go to a file such as ``scheduler-2.conf``, which is read after
    ``nova.conf``, so an option that may repeat, such as ``pci.alias``, adds to the
    shared values. They need a backend other than ``embedded``. Placement's workers
    share a port and a connection stays with one, so stop the others to reach one.

Nodes
    Begin each test with ``self.nodes(...)``, which empties the cloud and the
    ledger, and undoes all that is described below. It takes texts as ``--nodes``
    does (``node-1``, ``node-2``, ...) and ``Node`` objects::

        Node("a", 8, 16384, 100, zone="z", residents=[Resident(2, 4096, 10)])
        Node("b1", 4, 8192, 100, host="b"), Node("b2", 4, 8192, 100, host="b")
        Node("c", 8, 16384, 100, cell=2)                      # needs cells = 2
        Node("d", 8, 16384, 100, numa_cells=2, dedicated_cpus=4, pci_devices=2)
        Node("e", 8, 16384, 100, numa_cells=2, threads=2, huge_pages=4096)
        Node("f", 8, 16384, 100, sriov_functions=4)

    A ``Resident`` is a running server that costs no create, of the project
    ``residents`` unless you name another. The computes leave alone what you do
    through Placement's API: see ``provider``, ``add_provider`` and ``share_storage``.

Hardware
    NUMA and PCI need their filters in ``options``: see ``NUMA_AND_PCI``. Cores,
    memory, huge pages, devices and functions are divided evenly among the NUMA cells.

    ``dedicated_cpus`` serve ``{"hw:cpu_policy": "dedicated"}``. ``threads`` is the
    number of CPUs in a core, and above 1 gives the trait ``HW_CPU_HYPERTHREADING``.
    ``huge_pages`` is the MB in 2 MB pages, for ``{"hw:mem_page_size": "2MB"}``.
    ``pci_devices`` serve ``{"pci_passthrough:alias": "device:1"}``, and the options
    ``PCI_IN_PLACEMENT`` give each a provider, such as ``d_0000:81:00.0``.
    ``sriov_functions`` serve ports whose ``binding:vnic_type`` is ``direct``, on a
    network whose ``provider:physical_network`` is ``physnet1``. Their parents are
    ``ens0``, ``ens1`` and so on, one for each cell. Nova gives them no provider.

    A compute fills one cell before the next with the option
    ``compute.packing_host_numa_cells_allocation_strategy=true``, and spreads without.

Callers
    ``self.admin``, ``tenant_a``, ``tenant_b``, ``reader`` (in tenant-a),
    ``service`` (Nova's user), ``anonymous``, ``self.new_project()`` and
    ``self.admin.new_user(self.tenant_a)``. Each has ``project_id``, ``user_id``,
    ``token`` and the clients ``compute``, ``placement``, ``identity``, ``image``
    and ``network``, at the latest microversion and safe to share between threads::

        answer = self.tenant_a.compute.post("/os-placeable/placement", {...})
        answer.status, answer.json, answer.text, answer.headers
        answer.ok()         # the JSON, raising unless the status is 2xx

    A body of bytes is sent as it is. ``headers=`` adds or replaces headers.

Servers
    ``create``, ``delete`` and ``act`` wait for the outcome. ``post_server`` does
    not, and ``settle`` waits for any number of servers with one list call.

The cloud itself, ``self.sandbox``
    ``sql("placement", "SELECT ... :x", x=1)``, also on ``nova_api``, ``nova_cell0``,
    ``nova_cell1``, ``keystone`` and ``glance``; ``backend.engine(name)``.

    ``computes.stop(host)``, ``silence``, ``start``, ``fail``, ``pause``, ``resume``,
    ``paused`` and ``run_periodic``. No periodic task of a compute runs by itself.
    ``pause(host, "claim")`` holds a build or an incoming move that has its allocation
    and that the compute has not claimed. ``pause(host, "free")`` holds a delete while
    the API shows the status ``DELETED`` and the allocation and hardware are not yet
    free; Nova answers 404 only afterwards. ``Computes.pause`` lists the other steps.

    ``stop(service)``, ``kill``, ``start``, ``restart``, for ``api``,
    ``scheduler``, ``conductor``, ``computes`` (all four are one process when
    embedded), ``placement``, ``keystone``, ``glance``, ``mariadb``, ``rabbitmq``, or
    one of several such as ``scheduler-2``. ``self.log(service)`` is what it logged
    during this test.

    ``configure("nova.conf", "section.option=value")``, or edit the files under
    ``site.etc``, and then restart. ``placement-uwsgi.ini`` names Placement's WSGI
    module. Undoing an edit costs another restart, so prefer ``options``.

    ``set_cell_reachable(2, False)``, ``nova_manage(...)``, ``placeable_manage(...)``,
    ``site.clouds_yaml``, ``site.url("compute")``.

On ``deployed``
    Quotas and ceilings have their defaults, and callers also have ``volume``,
    Cinder's client. No service reads ``nova.conf``: configure ``api-1.conf``,
    ``scheduler-1.conf``, ``conductor.conf`` or ``computes.conf``. Each host is a
    nova-compute process, ``computes-1`` and so on in the order of the nodes. It
    runs its periodic tasks, and has none of the controls of ``sandbox.computes``.
    ``self.nodes(...)`` takes about 10 s, and leaves ports and volumes alone.
"""

import functools
import os
import re
import time
import uuid

import testtools
from testtools import content

from placeable_plugin.sandbox.clients import Caller
from placeable_plugin.sandbox.nodes import Node, Resident
from placeable_plugin.sandbox.site import IMAGE_ID, Settings
from tests.functional import clouds

__all__ = [
    "IMAGE_ID",
    "NUMA_AND_PCI",
    "PCI_IN_PLACEMENT",
    "CloudTestCase",
    "Node",
    "Resident",
]

HOST = "OS-EXT-SRV-ATTR:host"
NUMA_AND_PCI = (
    "filter_scheduler.enabled_filters=ComputeFilter,ComputeCapabilitiesFilter,"
    "ImagePropertiesFilter,ServerGroupAntiAffinityFilter,ServerGroupAffinityFilter,"
    "NUMATopologyFilter,PciPassthroughFilter"
)
PCI_IN_PLACEMENT = (
    "pci.report_in_placement=true",
    "filter_scheduler.pci_in_placement=true",
)
_TROUBLE = re.compile(r"^.* (?:WARNING|ERROR|CRITICAL) .*$", re.MULTILINE)


def _built_in(user):
    return property(lambda self: self.sandbox.caller(user))


class CloudTestCase(testtools.TestCase):
    backend = "embedded"
    stock = False
    options = ()
    cells = 1
    apis = 1
    schedulers = 1
    placements = 1

    admin = _built_in("admin")
    tenant_a = _built_in("tenant-a")
    tenant_b = _built_in("tenant-b")
    reader = _built_in("tenant-a-reader")
    service = _built_in("nova")

    @classmethod
    def settings(cls):
        return Settings(
            cls.backend,
            cls.stock,
            cls.options,
            cls.cells,
            cls.apis,
            cls.schedulers,
            cls.placements,
        )

    def setUp(self):
        super().setUp()
        wanted = os.environ.get("PLACEABLE_TEST_SERVERS") == "1"
        if self.backend != "embedded" and not wanted:
            self.skipTest("needs MariaDB and RabbitMQ: run tools/test --servers")
        self._sandbox = clouds.get(self.settings())
        self._is_reset = False
        self._log_starts = {
            path: path.stat().st_size for path in self._sandbox.site.log.iterdir()
        }
        self.addOnException(self._attach_logs)

    # The cloud

    def nodes(self, *nodes):
        """Empty the cloud and give it these nodes. Returns them as ``Node`` objects."""
        self._is_reset = True
        try:
            return self._sandbox.reset(nodes)
        except BaseException:
            # One broken cloud must not fail every test that comes after.
            self._attach_logs()
            clouds.discard()
            raise

    @property
    def sandbox(self):
        if not self._is_reset:
            self.nodes()
        return self._sandbox

    @functools.cached_property
    def anonymous(self):
        return Caller(self.sandbox.site)

    def new_project(self):
        """A member of a new project."""
        return self.admin.new_user()

    def log(self, service):
        """What a service has logged since this test began."""
        return "".join(map(self._new_lines, self._sandbox.log_files(service)))

    def _new_lines(self, path):
        with path.open(errors="replace") as log:
            log.seek(self._log_starts.get(path, 0))
            return log.read()

    def _attach_logs(self, exc_info=None):
        for path in self._sandbox.site.log.glob("*.log"):
            if lines := _TROUBLE.findall(self._new_lines(path)):
                self.addDetail(path.name, content.text_content("\n".join(lines[-80:])))

    def wait_for(self, condition, timeout=60):
        """Poll until ``condition()`` is true, and return its value."""
        deadline, pause = time.monotonic() + timeout, 0.03
        while not (value := condition()):
            if time.monotonic() > deadline:
                self.fail(f"{condition.__qualname__} is {value!r} after {timeout} s")
            time.sleep(pause)
            pause = min(pause * 1.2, 0.5)
        return value

    # Flavors, aggregates and providers

    def flavor(self, cpus=1, memory=1024, disk=1, extra_specs=None, **fields):
        """Make a flavor and return its id, which is also its name by default."""
        flavor_id = f"f-{cpus}-{memory}-{disk}-{uuid.uuid4().hex[:6]}"
        size = {"vcpus": cpus, "ram": memory, "disk": disk}
        body = {"id": flavor_id, "name": flavor_id, **size, **fields}
        self.admin.compute.post("/flavors", {"flavor": body}).ok()
        if extra_specs:
            path = f"/flavors/{body['id']}/os-extra_specs"
            self.admin.compute.post(path, {"extra_specs": extra_specs}).ok()
        return body["id"]

    def aggregate(self, *hosts, **metadata):
        """Make a host aggregate and return it."""
        compute = self.admin.compute
        made = compute.post("/os-aggregates", {"aggregate": {"name": uuid.uuid4().hex}})
        path = f"/os-aggregates/{made.ok()['aggregate']['id']}"
        if metadata:
            body = {"set_metadata": {"metadata": metadata}}
            compute.post(f"{path}/action", body).ok()
        for host in hosts:
            compute.post(f"{path}/action", {"add_host": {"host": host}}).ok()
        return compute.get(path).ok()["aggregate"]

    def update_service(self, host, **fields):
        """Such as ``status="disabled"`` or ``forced_down=True``."""
        found = self.admin.compute.get(f"/os-services?binary=nova-compute&host={host}")
        (service,) = found.ok()["services"]
        self.admin.compute.put(f"/os-services/{service['id']}", fields).ok()

    def provider(self, name):
        """The uuid of the resource provider of this name, such as a node's."""
        query = "SELECT uuid FROM resource_providers WHERE name = :name"
        return self.sandbox.sql("placement", query, name=name)[0].uuid

    def update_provider(self, name, part, change):
        """PUT a provider's ``inventories``, ``traits`` or ``aggregates``.

        ``change`` takes the present value and returns the new one.
        """
        path = f"/resource_providers/{self.provider(name)}/{part}"
        body = self.admin.placement.get(path).ok()
        self.admin.placement.put(path, {**body, part: change(body[part])}).ok()

    def add_traits(self, name, *traits):
        for trait in traits:
            if trait.startswith("CUSTOM_"):
                self.admin.placement.put(f"/traits/{trait}").ok()
        self.update_provider(name, "traits", lambda old: sorted({*old, *traits}))

    def add_provider(self, name, parent=None, **totals):
        """Such as ``add_provider("gpu-1", parent="node-1", VGPU=2)``."""
        body = {"name": name, "parent_provider_uuid": parent and self.provider(parent)}
        made = self.admin.placement.post("/resource_providers", body).ok()
        for resource_class in totals:
            if resource_class.startswith("CUSTOM_"):
                self.admin.placement.put(f"/resource_classes/{resource_class}").ok()
        inventories = {key: {"total": total} for key, total in totals.items()}
        self.update_provider(name, "inventories", lambda old: inventories)
        return made["uuid"]

    def share_storage(self, disk, *nodes, name="storage"):
        """Replace the disks of these nodes with one provider of ``disk`` GB."""
        shared, aggregate = self.add_provider(name, DISK_GB=disk), str(uuid.uuid4())
        self.add_traits(name, "MISC_SHARES_VIA_AGGREGATE")
        for member in (name, *nodes):
            self.update_provider(member, "aggregates", lambda old: [*old, aggregate])
        for node in nodes:
            path = f"/resource_providers/{self.provider(node)}/inventories/DISK_GB"
            self.admin.placement.delete(path).ok()
        return shared

    def allocations(self, consumer):
        """A server's allocations, as ``{provider name: {class: amount}}``."""
        found = self.admin.placement.get(f"/allocations/{_id(consumer)}").ok()
        query = "SELECT uuid, name FROM resource_providers"
        names = dict(self.sandbox.sql("placement", query))
        return {names[u]: a["resources"] for u, a in found["allocations"].items()}

    # Servers. Wherever one is wanted, its id will do.

    def post_server(self, caller, flavor, hints=None, **fields):
        """Send a create, and return the response."""
        server = {"name": "server", "imageRef": IMAGE_ID, "networks": "none"}
        body = {"server": {**server, "flavorRef": flavor, **fields}}
        if hints:
            body["os:scheduler_hints"] = hints
        return caller.compute.post("/servers", body)

    def create(self, caller, flavor, hints=None, expect="ACTIVE", **fields):
        """Create a server, and return the caller's view of it once it has settled.

        It must have the status ``expect``, unless that is None.
        """
        server = self.post_server(caller, flavor, hints, **fields).ok()["server"]
        return self.wait(caller, server, expect)

    def wait(self, caller, server, expect=None):
        """Wait until nothing is being done to a server, and return it."""
        self.wait_for(lambda: not self._busy([_id(server)]))
        server = caller.compute.get(f"/servers/{_id(server)}").ok()["server"]
        if expect:
            self.assertEqual(expect, server["status"], server.get("fault"))
        return server

    def settle(self, caller, timeout=120):
        """Wait until nothing is being done to any server of a project. List them."""
        query = "SELECT instance_uuid FROM instance_mappings WHERE project_id = :id"
        rows = self.sandbox.sql("nova_api", query, id=caller.project_id)
        self.wait_for(lambda: not self._busy([row[0] for row in rows]), timeout)
        return caller.compute.get("/servers/detail").ok()["servers"]

    def act(self, caller, server, action, body=None, expect="ACTIVE"):
        """Such as ``act(self.admin, server, "migrate", expect="VERIFY_RESIZE")``."""
        answer = caller.compute.post(f"/servers/{_id(server)}/action", {action: body})
        answer.ok()
        request = answer.headers["X-OpenStack-Request-Id"]
        self.wait_for(lambda: not self._busy([_id(server)], request))
        return self.wait(caller, server, expect)

    def delete(self, caller, server):
        """Delete a server, and wait until it and its allocations are gone."""
        caller.compute.delete(f"/servers/{_id(server)}").ok()
        self.wait_for(lambda: not self._busy([_id(server)]))
        query = "SELECT 1 FROM allocations WHERE consumer_id = :id"
        self.wait_for(lambda: not self.sandbox.sql("placement", query, id=_id(server)))

    def host_of(self, server):
        return self.admin.compute.get(f"/servers/{_id(server)}").ok()["server"][HOST]

    def _busy(self, ids, request=None):
        """Which of these servers are in mid-operation.

        Polling the databases takes nothing from the services under test.
        """
        sql = self.sandbox.sql
        rows = sql("nova_api", "SELECT instance_uuid FROM build_requests")
        for cell in self.sandbox.reachable_cell_databases():
            rows += sql(cell, _BUSY)
            rows += sql(cell, _ACTING, request=request) if request else []
        return {row[0] for row in rows} & set(ids)


_BUSY = """SELECT uuid FROM instances WHERE deleted = 0
    AND (task_state IS NOT NULL OR vm_state = 'building')"""
# A move goes on after the server's task has ended. Each row is one sign of that.
_ACTING = """SELECT instance_uuid FROM migrations WHERE deleted = 0 AND status NOT IN
        ('finished', 'confirmed', 'reverted', 'completed', 'done', 'error', 'failed',
         'cancelled')
    UNION SELECT a.instance_uuid FROM instance_actions a
        JOIN instance_actions_events e ON e.action_id = a.id
        WHERE a.request_id = :request AND e.finish_time IS NULL"""


def _id(server):
    return server if isinstance(server, str) else server["id"]
