"""One of the two clouds, with the calls that are timed on both."""

import collections
import time
import uuid

import oslo_messaging as messaging
import psutil
from nova import context as nova_context
from nova import objects, rpc
from nova.objects import base as objects_base
from oslo_config import cfg

from benchmark.workload import DISK, GB, Workload
from placeable_plugin.core.model.shape import Flavor, Shape
from placeable_plugin.nova_adapter import specs
from placeable_plugin.sandbox.cloud import Sandbox

#: The servers that come, and go, before each timed call.
CHURN = 2
SMALL = {"VCPU": 1, "MEMORY_MB": GB, "DISK_GB": DISK}


def timed(call, *args, **kwargs):
    """Return the seconds that a call takes, and its result."""
    start = time.perf_counter()
    result = call(*args, **kwargs)
    return time.perf_counter() - start, result


class Cloud:
    def __init__(self, sandbox: Sandbox, workload: Workload) -> None:
        self.sandbox, self.workload = sandbox, workload
        self.admin, self.service = sandbox.caller("admin"), sandbox.caller("nova")
        self.tenant = sandbox.caller("tenant-a")
        self.uuids = dict(
            sandbox.sql("placement", "SELECT name, uuid FROM resource_providers")
        )
        self._roomy = [
            n for n in workload.nodes if n.cpus >= 32 and n.memory >= 64 * GB
        ]
        self._passing = collections.deque()
        transport = messaging.get_rpc_transport(
            cfg.CONF, sandbox.backend.transport_url(), ["nova.exception"]
        )
        self._scheduler = messaging.get_rpc_client(
            transport,
            messaging.Target("nova", "scheduler", version="4.5"),
            serializer=rpc.RequestContextSerializer(
                objects_base.NovaObjectSerializer()
            ),
            timeout=1800,
        )

    def add_flavors(self, sizes):
        for size in sizes:
            name = size.flavor_id
            flavor = {
                "id": name,
                "name": name,
                "vcpus": size.cpus,
                "ram": size.gb * GB,
                "disk": DISK,
            }
            self.admin.compute.post("/flavors", {"flavor": flavor}).ok()
            if size.extra_specs:
                body = {"extra_specs": size.extra_specs}
                self.admin.compute.post(f"/flavors/{name}/os-extra_specs", body).ok()

    def schedule(self, size, count, caller=None):
        """Time select_destinations as the conductor calls it, then free its claims."""
        caller = caller or self.tenant
        context = nova_context.RequestContext(
            caller.user_id, caller.project_id, is_admin=False
        )
        name = size.flavor_id
        flavor = Flavor(
            name, name, size.cpus, size.gb * GB, DISK, extra_specs=size.extra_specs
        )
        spec = specs.build(
            context, Shape(flavor, {}, caller.project_id, caller.user_id)
        )
        spec.num_instances = count
        spec.security_groups = objects.SecurityGroupList(objects=[])
        servers = [str(uuid.uuid4()) for _ in range(count)]
        seconds, _ = timed(
            self._scheduler.call,
            context,
            "select_destinations",
            spec_obj=spec,
            instance_uuids=servers,
            return_objects=True,
            return_alternates=True,
        )
        for server in servers:
            self._free(server)
        return seconds

    def write_allocation(self):
        server = str(uuid.uuid4())
        seconds, _ = timed(
            self._allocate, server, self.workload.random.choice(self._roomy)
        )
        self._free(server)
        return seconds

    def list_servers(self):
        path = "/servers/detail?all_tenants=1&limit=100"
        seconds, answer = timed(self.admin.compute.get, path)
        assert len(answer.ok()["servers"]) == 100
        return seconds

    def churn(self):
        """Make the writes that a build and a delete make to Placement and to a node."""
        for _ in range(CHURN):
            server, node = str(uuid.uuid4()), self.workload.random.choice(self._roomy)
            self._allocate(server, node)
            self._use(node, +1)
            self._passing.append((server, node))
            if len(self._passing) > 5 * CHURN:
                server, node = self._passing.popleft()
                self._free(server)
                self._use(node, -1)

    def scheduler_megabytes(self):
        """The resident size of the scheduler's worker."""
        parent = psutil.Process(self.sandbox.processes.find("scheduler-1").pid)
        family = [parent, *parent.children(recursive=True)]
        return max(process.memory_info().rss for process in family) / 2**20

    def _allocate(self, server, node):
        body = {
            "allocations": {self.uuids[node.name]: {"resources": SMALL}},
            "consumer_generation": None,
            "project_id": self.admin.project_id,
            "user_id": self.admin.user_id,
        }
        headers = {"OpenStack-API-Version": "placement 1.36"}
        self.service.placement.put(f"/allocations/{server}", body, headers).ok()

    def _free(self, server):
        self.service.placement.delete(f"/allocations/{server}").ok()

    def _use(self, node, servers):
        self.sandbox.sql(
            "nova_cell1",
            "UPDATE compute_nodes SET vcpus_used = vcpus_used + :n,"
            " free_ram_mb = free_ram_mb - :n * 1024, updated_at = UTC_TIMESTAMP()"
            " WHERE uuid = :uuid",
            n=servers,
            uuid=self.uuids[node.name],
        )
