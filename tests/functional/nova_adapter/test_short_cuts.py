"""A short cut may make an answer faster, never different."""

import collections
import random

from tests.functional import asking, plain_walk
from tests.functional.base import Node, Resident
from tests.functional.plugin import shape

HOSTS = [f"n{number}" for number in range(9)]
TAGS = ["db", "web"]
RULES = [
    "require_with_tag",
    "require_without_tag",
    "prefer_with_tag",
    "prefer_without_tag",
]
TRAITS = [
    {"trait:CUSTOM_A": "required"},
    {"trait:CUSTOM_A": "forbidden"},
    {"trait:CUSTOM_A": "required", "trait:CUSTOM_B": "forbidden"},
    {"trait:CUSTOM_B": "required"},
]


class TestShortCuts(asking.AskingTestCase):
    def test_every_member_has_the_candidates_of_the_plain_walk(self):
        self.rng = random.Random(1)
        self.build_cloud()
        seen = collections.Counter()
        with plain_walk.process(self.sandbox) as over_there:
            for change in self.changes():
                kept, built = over_there(plain_walk.host_states)
                self.assertEqual(len(HOSTS), len(kept))
                self.assertEqual(built, kept, f"after {change}")
                for _ in range(7):
                    shapes = [self.any_shape() for _ in range(self.rng.randint(1, 3))]
                    body = {"shapes": shapes, "project_id": self.tenant_a.project_id}
                    answer = self.post(self.admin, body).ok()
                    plain = over_there(plain_walk.answer, body)
                    self.assertEqual(plain, answer, f"after {change}: {shapes}")
                    seen[answer.get("stage", "fits")] += 1
                    seen["held"] += answer["held"]
        for outcome in "fits", "held", "affinity_constraints", "sufficient_idle_cpu":
            self.assertGreater(seen[outcome], 0, seen)

    def build_cloud(self):
        rng = self.rng
        self.nodes(
            *(
                Node(
                    name,
                    rng.randint(6, 16),
                    rng.randint(10000, 30000),
                    rng.randint(20, 60),
                    "xyy"[number % 3],
                    [
                        Resident(2, rng.randint(1, 4000), 5, "tenant-a", [tag])
                        for tag in rng.sample(TAGS, rng.randint(0, 2))
                    ],
                )
                for number, name in enumerate(HOSTS)
            )
        )
        for trait in "CUSTOM_A", "CUSTOM_B":
            for name in rng.sample(HOSTS, 4):
                self.add_traits(name, trait)
        # Traits of a child that serves nothing must neither admit nor bar its root.
        for name in HOSTS[:3]:
            self.add_provider(f"{name}-gpu", name, VGPU=1)
            self.add_traits(f"{name}-gpu", "CUSTOM_B")
        self.set_inventory("n1", "VCPU", allocation_ratio=1.37, reserved=1, max_unit=3)
        self.set_inventory("n2", "VCPU", step_size=2, min_unit=2)
        self.set_inventory("n3", "MEMORY_MB", allocation_ratio=0.7, reserved=513)
        self.aggregate(
            "n4", "n5", ram_weight_multiplier="-2", cpu_weight_multiplier="3"
        )
        # Placement still lists this one, which must not stretch a weigher's scale.
        self.update_service("n6", forced_down=True)
        self.flavors = [
            self.size(rng.randint(1, 4), rng.randint(1, 6), t) for t in TRAITS
        ]
        policies = "affinity", "anti-affinity", "soft-affinity", "soft-anti-affinity"
        self.groups = [self.group(policy) for policy in policies]
        self.age_nodes()

    def changes(self):
        """Change the cloud under the scheduler's warm caches."""
        a, flavor = self.tenant_a, self.size(2, 3)
        yield "the start"
        ours = self.book(a, shape(2, 4, 2), shape(4, 6))
        theirs = self.book(self.tenant_b, shape(3, 5, 4))
        yield "bookings"
        servers = [
            self.create(a, flavor, {"group": group}, tags=["db"])
            for group in self.groups
        ]
        yield "creates"
        self.delete(a, servers[0])
        self.delete(a, servers[3])
        self.release(self.tenant_b, theirs)
        yield "deletes"
        self.release(a, ours)
        self.update_service("n6", forced_down=False)
        self.update_service("n7", forced_down=True)
        self.add_traits("n8", "CUSTOM_A", "CUSTOM_B")
        self.set_inventory("n0", "MEMORY_MB", reserved=6000)
        self.aggregate("n0", "n1", disk_weight_multiplier="-4")
        yield "an operator's changes"

    def any_shape(self):
        rng = self.rng
        raw = {
            "cpus": rng.choice([1, 2, 3, 4, 6]),
            "memory": rng.randint(500, 9000),
            "disk": rng.randint(0, 15),
        }
        extras = {
            "availability_zone": rng.choice("xy"),
            "server_group": rng.choice(self.groups),
            "tags": [rng.choice(TAGS)],
            "affinity": {rng.choice(RULES): [rng.choice(TAGS)]},
            "spread": True,
            "boot_from_volume": True,
        }
        return {
            **rng.choice([raw, {"flavor": rng.choice(self.flavors)}]),
            **{key: value for key, value in extras.items() if rng.random() < 0.3},
            "count": rng.randint(1, 4),
        }
