"""``/resources``, ``/headroom`` and ``/metrics``."""

import json
import pathlib
import re

import yaml
from prometheus_client import parser

from tests.functional import base, plugin
from tests.functional.base import Node, Resident
from tests.functional.plugin import GB, ROOT, shape

ETC = pathlib.Path(__file__).parents[3] / "etc"


def room(capacity, used, held, free):
    return {"capacity": capacity, "used": used, "held": held, "free": free}


class ReportTestCase(plugin.PluginTestCase):
    def resources(self):
        return self.admin.compute.get(f"{ROOT}/resources").ok()

    def headroom(self, query=""):
        found = self.admin.compute.get(f"{ROOT}/headroom{query}").ok()["flavors"]
        return {one["id"]: (one["fits"], one["unfragmented"]) for one in found}

    def families(self, query=""):
        accept = {"Accept": "application/openmetrics-text;q=0.5,text/plain;q=0.4"}
        answer = self.admin.compute.get(f"{ROOT}/metrics{query}", headers=accept)
        self.assertEqual(200, answer.status, answer.text)
        self.assertStartsWith(answer.headers["Content-Type"], "text/plain")
        return list(parser.text_string_to_metric_families(answer.text))

    def metrics(self, query=""):
        """By name, then the values of the labels in the order of their names."""
        return {
            (
                sample.name.removeprefix("placeable_"),
                *(value for _, value in sorted(sample.labels.items())),
            ): sample.value
            for family in self.families(query)
            for sample in family.samples
        }

    def assert_fit(self, expected):
        """Headroom gives these counts, and dry runs take as many and no more."""
        counted = self.headroom()
        self.assertEqual(expected, {id_: counted[id_][0] for id_ in expected})
        for flavor, count in expected.items():
            asked = {"flavor": flavor, "count": count + 1}
            answer = self.ask(self.admin, asked, use_holds=False)
            self.assertFalse(answer["fits"], (flavor, answer))
            placed = [member for member in answer["shapes"] if member["node"]]
            self.assertEqual(count, len(placed), (flavor, answer))


class TestResources(ReportTestCase):
    def test_each_node_shows_its_used_held_and_free_room(self):
        self.nodes(
            Node("a", 8, 16 * GB, 100, residents=[Resident(2, 2 * GB, 10)]),
            Node("off", 4, 8 * GB, 50),
            Node("dead", 4, 8 * GB, 50),
        )
        self.update_service("off", status="disabled")
        self.update_service("dead", forced_down=True)
        self.add_provider("gpu", parent="a", VGPU=2)
        claim = self.book(self.tenant_a, shape(2, 4, 2), name="ci")
        self.create(self.tenant_a, self.size(1, 1))

        report = self.resources()
        (node,) = report["nodes"]
        figures = {
            "cpus": room(8, 3, 3, 2),
            "memory": room(16 * GB, 3 * GB, 7 * GB, 6 * GB),
            "disk": room(100, 11, 1, 88),
            "other": {"VGPU": room(2, 0, 0, 2)},
        }
        self.assert_fields(report["total"], **figures, nodes=1, claims=1)
        self.assert_fields(
            node,
            **figures,
            host="a",
            overbooked=False,
            holds={"available": 1, "consumed": 1},
        )
        (holder,) = node["held_by"]
        self.assert_fields(
            holder,
            project_id=self.tenant_a.project_id,
            claim_id=claim["id"],
            claim_name="ci",
            cpus=3,
            memory=7 * GB,
            disk=1,
        )
        self.assertEqual({"off": "disabled", "dead": "forced_down"}, report["excluded"])
        self.assert_fields(report["governor"], slots=4, running=0, starved=[])

    def test_trouble_is_reported(self):
        self.nodes("2x4:8192:100")
        claim = self.book(self.tenant_a, shape(4, 4, 2))
        self.book(self.admin, limits={"memory": 6 * GB})
        self.update_service("node-1", status="disabled")
        self.update_provider(
            "node-2", "inventories", lambda old: old | {"VCPU": {"total": 3}}
        )
        self.wait_for(lambda: self.show(claim)["counts"]["displaced"])

        report = self.resources()
        (node,), (displaced,) = report["nodes"], report["displaced"]
        self.assert_fields(node, overbooked=True, cpus=room(3, 0, 4, -1))
        self.assert_fields(
            displaced, host="node-1", reason="disabled", claim_id=claim["id"]
        )
        self.assertEqual(6 * GB, report["floors"]["total"]["memory"])
        self.assertEqual(2 * GB, report["floors"]["shortfall"]["memory"])
        metrics = self.metrics()
        self.assertEqual(1, metrics["node_overbooked", "node-2", "node-2"])
        self.assertEqual(1, metrics["holds", "displaced"])
        self.assertEqual(1, metrics["host_excluded", "node-1", "disabled"])
        self.assertEqual(2 * GB, metrics["floor_shortfall", "memory"])

    def test_shared_storage_counts_once_in_the_total(self):
        self.nodes("2x4:8192:100")
        self.share_storage(70, "node-1", "node-2")
        report = self.resources()
        self.assertEqual([70, 70], [n["disk"]["free"] for n in report["nodes"]])
        self.assertEqual(room(70, 0, 0, 70), report["total"]["disk"])

    def test_a_cloud_without_nodes_has_empty_reports(self):
        self.nodes()
        flavor = self.size(1, 1)
        self.assertEqual(room(0, 0, 0, 0), self.resources()["total"]["cpus"])
        self.assertEqual((0, 0), self.headroom()[flavor])
        self.assertEqual(0, self.metrics()["nodes",])

    def test_an_unknown_parameter_is_refused(self):
        for route in ("resources", "headroom", "metrics"):
            error = self.assert_error(
                self.admin.compute.get(f"{ROOT}/{route}?x=1"), 400
            )
            self.assertIn("'x'", error["message"])


class TestHeadroom(ReportTestCase):
    def test_fragmented_room_is_told_from_room_that_fits(self):
        self.nodes("3x8:12288:100")
        large, huge = self.size(2, 8), self.size(2, 16)
        counted = self.headroom()
        self.assertEqual((3, 4), counted[large])
        self.assertEqual((0, 0), counted[huge])  # No node could ever take one.

        self.book(self.tenant_a, shape(1, 6, 3, spread=True))
        self.assertEqual((0, 2), self.headroom()[large])

    def test_a_flavor_that_asks_placement_for_nothing_fits_nowhere(self):
        self.nodes("1x8:12288:100")
        names = "VCPU", "MEMORY_MB", "DISK_GB"
        flavor = self.size(1, 1, {f"resources:{name}": "0" for name in names})
        self.assert_fit({flavor: 0})
        self.create(self.tenant_a, flavor, expect="ERROR")

    def test_real_creates_take_as_many_and_no_more(self):
        self.nodes("1x5:16384:100", "1x8:5120:100")
        flavor = self.size(2, 4)
        self.book(self.tenant_a, shape(3, 8))
        self.assertEqual(2, self.headroom()[flavor][0])
        self.create(self.tenant_b, flavor)
        self.create(self.tenant_b, flavor)
        self.assertEqual(0, self.headroom()[flavor][0])
        self.refused(self.tenant_b, flavor)

    def test_units_traits_and_services_count(self):
        self.nodes("4x8:16384:100")
        self.update_provider(
            "node-1",
            "inventories",
            lambda old: old | {"VCPU": {"total": 8, "max_unit": 2}},
        )
        self.add_traits("node-2", "CUSTOM_FAST")
        self.update_service("node-4", forced_down=True)
        fast = self.size(2, 1, {"trait:CUSTOM_FAST": "required"})
        self.assert_fit({self.size(2, 1): 12, self.size(4, 1): 4, fast: 4})

    def test_shared_storage_and_child_providers_count(self):
        self.nodes("2x8:16384:100")
        self.share_storage(50, "node-1", "node-2")
        self.add_provider("gpu-1", parent="node-1", VGPU=3)
        self.add_provider("gpu-2", parent="node-1", VGPU=3)
        gpu = self.size(1, 1, {"resources:VGPU": "2"})
        self.assert_fit({self.flavor(2, GB, 10): 5, self.size(2, 1): 8, gpu: 2})
        self.assertEqual((2, 3), self.headroom()[gpu])

    def test_room_promised_to_another_project_is_left_out(self):
        self.nodes("2x8:16384:100")
        flavor, holder = self.size(2, 1), self.tenant_a.project_id
        self.book(self.admin, limits={"cpus": 10}, project_id=holder)
        self.assertEqual((3, 3), self.headroom()[flavor])
        self.assertEqual((8, 8), self.headroom(f"?project_id={holder}")[flavor])

    def test_a_project_is_shown_only_its_flavors(self):
        self.nodes("1x8:16384:100")
        private = self.flavor(**{"os-flavor-access:is_public": False})
        self.assertIn(private, self.headroom())
        query = f"?project_id={self.tenant_a.project_id}"
        self.assertNotIn(private, self.headroom(query))

    def test_a_flavor_that_nova_refuses_fits_nowhere(self):
        self.nodes("1x8:16384:100")
        broken = self.size(3, 1, {"hw:numa_nodes": "2"})
        sound = self.size(4, 1)
        counted = self.headroom()
        self.assertEqual([(0, 0), (2, 2)], [counted[broken], counted[sound]])


class TestHeadroomUnderFilters(ReportTestCase):
    options = (
        *plugin.PluginTestCase.options,
        f"{base.NUMA_AND_PCI},AggregateNumInstancesFilter,IoOpsFilter,"
        "AggregateInstanceExtraSpecsFilter,AggregateTypeAffinityFilter",
    )

    def test_a_limit_on_servers_counts_residents_and_holds(self):
        self.nodes(Node("a", 16, 32 * GB, 100, residents=[Resident(1, GB, 1)]))
        self.aggregate("a", max_instances_per_host="5")
        self.book(self.tenant_a, shape(1, 1))
        self.assert_fit({self.size(1, 1): 3, self.size(7, 1): 2, self.size(2, 2): 3})

    def test_flavors_that_filters_tell_apart_share_no_verdict(self):
        self.nodes("3x4:8192:100")
        named = self.size(2, 1)
        self.aggregate("node-1", ssd="true")
        self.aggregate("node-2", instance_type=named)
        self.assert_fit(
            {
                named: 6,
                self.size(2, 1): 4,
                self.size(2, 1, {"aggregate_instance_extra_specs:ssd": "true"}): 2,
                self.size(2, 1, {"aggregate_instance_extra_specs:ssd": "no"}): 0,
                self.size(1, 2, {"capabilities:free_ram_mb": ">= 6000"}): 4,
            }
        )

    def test_numa_cells_and_devices_count(self):
        hardware = {"numa_cells": 2, "dedicated_cpus": 8, "pci_devices": 3}
        self.nodes(*(Node(name, 12, 16 * GB, 100, **hardware) for name in "abc"))
        pinned = self.size(3, 1, {"hw:cpu_policy": "dedicated"})
        device = self.size(1, 1, {"pci_passthrough:alias": "device:2"})
        self.assert_fit({pinned: 6, device: 3})
        self.create(self.tenant_a, self.size(2, 1, {"hw:cpu_policy": "dedicated"}))
        self.assert_fit({pinned: 5})


class TestMetrics(ReportTestCase):
    def test_metrics_agree_with_the_cloud(self):
        self.nodes("1x8:16384:100")
        a, name = self.tenant_a, 'say "hi"\\ {x=1} é'
        flavor = self.flavor(2, GB, 1, name=name)
        self.book(a, shape(2, 4, 2))
        self.create(a, flavor)
        self.refused(self.tenant_b, self.size(6, 1))

        metrics = self.metrics()
        expected = {
            ("cloud_capacity", "VCPU"): 8,
            ("cloud_used", "VCPU"): 2,
            ("node_held", "node-1", "node-1", "MEMORY_MB"): 7 * GB,
            ("node_free", "node-1", "node-1", "VCPU"): 4,
            ("project_held", a.project_id, "VCPU"): 2,
            ("claims",): 1,
            ("holds", "available"): 1,
            ("holds", "consumed"): 1,
            ("flavor_fits", name, flavor): 2,
            ("recent_events", "", "booked", "1h"): 1,
            ("recent_events", "sufficient_idle_cpu", "create_refused", "1h"): 1,
            ("guard_suspended",): 0,
        }
        self.assertEqual(expected, {key: metrics.get(key) for key in expected})
        self.assertNotIn(("flavor_fits", name, flavor), self.metrics("?headroom=false"))

    def test_the_examples_name_only_metrics_and_labels_that_exist(self):
        self.nodes("2x8:16384:100")
        self.size(1, 1)
        self.update_service("node-2", status="disabled")
        self.book(self.tenant_a, shape(1, 1))
        labels = {
            sample.name: set(sample.labels)
            for family in self.families()
            for sample in family.samples
        }
        alerts = yaml.safe_load((ETC / "prometheus-alerts.yaml").read_text())
        dashboard = json.loads((ETC / "grafana-dashboard.json").read_text())
        queries = [
            *(rule["expr"] for group in alerts["groups"] for rule in group["rules"]),
            *(t["expr"] for panel in dashboard["panels"] for t in panel["targets"]),
        ]
        for query in queries:
            names = set(re.findall(r"placeable_\w+", query))
            self.assertTrue(names, query)
            self.assertLessEqual(names, labels.keys(), query)
            used = re.findall(r'(\w+)[=!]~?"', query)
            used += re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", query)))
            self.assertLessEqual(set(used), set().union(*map(labels.get, names)), query)


class TestMetricsOnServers(TestMetrics):
    backend = "servers"
