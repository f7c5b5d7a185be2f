"""A small cloud in which all that tenant-a must not learn has a name to search for."""

from tests.functional.base import Node, Resident
from tests.functional.plugin import ROOT, shape

HOSTS = ("hidden-host-1", "hidden-host-2", "hidden-host-3")


class Scene:
    def __init__(self, cloud):
        """:param cloud: a test case, which has the controls"""
        self.cloud = cloud
        other = cloud.tenant_b
        resident = Resident(1, 1024, 1, "tenant-b", ("hidden-tag",))
        cloud.nodes(
            *(Node(host, 8, 16384, 100, residents=[resident]) for host in HOSTS)
        )
        cloud.aggregate(*HOSTS, owner="hidden-aggregate")
        self.flavor = cloud.size(1, 1)
        self.group = cloud.group("soft-anti-affinity")
        claim = cloud.book(other, shape(1, 1), name="hidden-claim")
        private = {"os-flavor-access:is_public": False}
        #: The other project's things, and the operator's.
        self.foreign = {
            "claim": claim["id"],
            "claim name": claim["name"],
            "hold": claim["holds"][0]["id"],
            "event": cloud.events(other)[0]["id"],
            "server": other.compute.get("/servers").ok()["servers"][0]["id"],
            "group": cloud.group("affinity", other, "hidden-group"),
            "group name": "hidden-group",
            "image": cloud.image(other, name="hidden-image"),
            "image name": "hidden-image",
            "flavor": cloud.flavor(name="hidden-flavor", **private),
            "tag": "hidden-tag",
            "project": other.project_id,
            "host": HOSTS[0],
        }
        self.secrets = [
            "hidden-",
            other.user_id,
            claim["holds"][0]["host_id"],
            *self.foreign.values(),
            *map(cloud.provider, HOSTS),
        ]
        self._book()

    def _book(self):
        self.claim = self.cloud.book(self.cloud.tenant_a, shape(1, 1, 2), name="own")

    def undo(self, judge, caller, answer):
        """Take back what an accepted write did, so that the next finds the same."""
        cloud = self.cloud
        if answer.status == 202:
            server = cloud.wait(caller, answer.json["server"])
            judge.forget()
            judge.send(caller, "GET", f"/servers/{server['id']}", expect=200)
            cloud.delete(caller, server)
        elif answer.status == 204:
            self._book()
        elif answer.status < 300 and "ETag" in answer.headers:
            claim = answer.json["claim"]
            if claim == self.claim:
                return
            cloud.admin.compute.delete(f"{ROOT}/claims/{claim['id']}").ok()
            if claim["id"] == self.claim["id"]:
                self._book()
        else:
            return
        judge.forget()
