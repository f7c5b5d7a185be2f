"""The admin, who equips the cloud and then keeps changing its aggregates and traits."""

import threading

from tests.campaigns.promises import hardware


class Admin:
    def __init__(self, sandbox, findings, nodes):
        self._findings, self._lock = findings, threading.Lock()
        caller = sandbox.caller("admin")
        self._compute, self._placement = caller.compute, caller.placement
        query = "SELECT name, uuid FROM resource_providers"
        self._providers = dict(sandbox.sql("placement", query))
        self._zone_of = {node.name: node.zone for node in nodes}
        self.hosts = list(self._zone_of)
        self._with_trait, self._in_aggregate = set(), set()
        self._flavor_has_trait = False

        for flavor in hardware.FLAVORS.values():
            self._add_flavor(flavor)
        for host in filter(hardware.VGPUS.get, self.hosts):
            self._add_vgpus(host)
        self._placement.put(f"/traits/{hardware.TRAIT}").ok()
        self._aggregates = self._find_aggregates()
        for host in self.hosts[::2]:
            self._toggle_trait(host)
        for host in self.hosts[: len(self.hosts) // 2]:
            self._toggle_aggregate(host)

    def surely_suits(self, host, flavor, zone):
        """Whether a host now has every lasting thing that a shape could ask of it."""
        needs_trait = flavor.needs_trait or flavor == hardware.CHANGING
        return (
            zone in (None, self._zone_of[host])
            and (host in self._with_trait or not needs_trait)
            and (host in self._in_aggregate or not flavor.needs_aggregate)
        )

    def change_trait(self, rng):
        with self._lock:
            self._findings.count("admin", self._toggle_trait(rng.choice(self.hosts)))

    def change_aggregate(self, rng):
        with self._lock:
            outcome = self._toggle_aggregate(rng.choice(self.hosts))
            self._findings.count("admin", outcome)

    def change_flavor(self, rng):
        path = f"/flavors/{hardware.CHANGING.name}/os-extra_specs"
        with self._lock:
            if self._flavor_has_trait:
                (key,) = hardware.FAST
                self._compute.delete(f"{path}/{key}").ok()
            else:
                self._compute.post(path, {"extra_specs": hardware.FAST}).ok()
            self._flavor_has_trait ^= True
            self._findings.count("admin", "flavor changed")

    def can_leave_zone(self):
        """The hosts whose zone would still exist without them."""
        zones = list(self._zone_of.values())
        return [host for host, zone in self._zone_of.items() if zones.count(zone) > 1]

    def change_zone(self, host):
        """Move a host to the other zone. Nova requires that it has no servers."""
        old = self._zone_of[host]
        (new,) = set(hardware.ZONES) - {old}
        self._act(self._aggregates[old], remove_host={"host": host})
        self._act(self._aggregates[new], add_host={"host": host})
        self._zone_of[host] = new
        self._findings.count("admin", "zone changed")

    def _toggle_trait(self, host):
        path = f"/resource_providers/{self._providers[host]}/traits"
        while True:
            body = self._placement.get(path).ok()
            traits = sorted(set(body["traits"]) ^ {hardware.TRAIT})
            answer = self._placement.put(path, body | {"traits": traits})
            # An allocation in between changes the provider's generation.
            if answer.status != 409:
                break
        answer.ok()
        self._with_trait ^= {host}
        return "trait added" if host in self._with_trait else "trait removed"

    def _toggle_aggregate(self, host):
        action = "remove_host" if host in self._in_aggregate else "add_host"
        self._act(self._aggregates[None], **{action: {"host": host}})
        self._in_aggregate ^= {host}
        return "aggregate joined" if host in self._in_aggregate else "aggregate left"

    def _act(self, aggregate, **action):
        self._compute.post(f"/os-aggregates/{aggregate}/action", action).ok()

    def _find_aggregates(self):
        """Make the aggregate that is not a zone, and return all their ids by zone."""
        made = self._compute.post("/os-aggregates", {"aggregate": {"name": "ssd"}}).ok()
        self._act(
            made["aggregate"]["id"], set_metadata={"metadata": hardware.AGGREGATE}
        )
        found = self._compute.get("/os-aggregates").ok()["aggregates"]
        return {each["availability_zone"]: each["id"] for each in found}

    def _add_flavor(self, flavor):
        size = {"vcpus": flavor.cpus, "ram": 1024 * flavor.gb, "disk": 1}
        body = {"id": flavor.name, "name": flavor.name, **size}
        self._compute.post("/flavors", {"flavor": body}).ok()
        if flavor.specs:
            path = f"/flavors/{flavor.name}/os-extra_specs"
            self._compute.post(path, {"extra_specs": flavor.specs}).ok()

    def _add_vgpus(self, host):
        for number in range(2):
            parent = self._providers[host]
            body = {"name": f"{host}-vgpu-{number}", "parent_provider_uuid": parent}
            child = self._placement.post("/resource_providers", body).ok()
            self._placement.put(
                f"/resource_providers/{child['uuid']}/inventories",
                {
                    "resource_provider_generation": child["generation"],
                    "inventories": {"VGPU": {"total": hardware.VGPUS[host]}},
                },
            ).ok()
