"""Adds the plugin's API to the base class of the functional tests."""

from tests.functional import base

GB = 1024
ROOT = "/os-placeable"


def shape(cpus, gb, count=1, **keys):
    """A raw shape that any flavor from ``self.size(cpus, gb)`` fits exactly."""
    return {"cpus": cpus, "memory": gb * GB, "disk": 1, "count": count, **keys}


class PluginTestCase(base.CloudTestCase):
    #: Extend these, and reuse the result: each different set starts another cloud.
    options = (
        "placeable.upkeep_interval=1",
        "placeable.silence_grace_period=2",
        "placeable.over_quota_grace_period=0",
    )

    def size(self, cpus, gb, extra_specs=None):
        """Make a flavor with a 1 GB disk."""
        return self.flavor(cpus, gb * GB, 1, extra_specs)

    def ask(self, caller, *shapes, **fields):
        """The answer to a dry run."""
        body = {"shapes": list(shapes), **fields}
        return caller.compute.post(f"{ROOT}/placement", body).ok()

    def post_claim(self, caller, *shapes, **fields):
        """Send a booking, and return the response."""
        claim = {"name": self.getUniqueString("claim"), **fields}
        if shapes:
            claim["shapes"] = list(shapes)
        if "expires_at" not in claim:
            claim.setdefault("expires_in", 3600)
        return caller.compute.post(f"{ROOT}/claims", {"claim": claim})

    def book(self, caller, *shapes, **fields):
        answer = self.post_claim(caller, *shapes, **fields)
        self.assertEqual(201, answer.status, answer.text)
        return answer.json["claim"]

    def put_claim(self, caller, claim, headers=None, **fields):
        path = f"{ROOT}/claims/{claim['id']}"
        return caller.compute.put(path, {"claim": fields}, headers=headers)

    def show(self, claim, caller=None):
        """A claim as it is now. By default an admin's view, which has hosts."""
        path = f"{ROOT}/claims/{claim['id']}"
        return (caller or self.admin).compute.get(path).ok()["claim"]

    def release(self, caller, claim):
        answer = caller.compute.delete(f"{ROOT}/claims/{claim['id']}")
        self.assertEqual(204, answer.status, answer.text)

    def holds(self, claim):
        """Each hold's (state, host), sorted."""
        found = self.show(claim)["holds"]
        return sorted((hold["state"], hold["host"] or "") for hold in found)

    def events(self, caller, type=None, **query):
        text = "&".join(f"{key}={value}" for key, value in query.items())
        found = caller.compute.get(f"{ROOT}/events?{text}").ok()["events"]
        return [event for event in found if type in (None, event["type"])]

    def assert_fields(self, actual, **expected):
        self.assertEqual(expected, {key: actual.get(key) for key in expected}, actual)

    def assert_error(self, answer, code, **expected):
        """Check a response against the contract of every error, and these fields."""
        self.assertEqual(code, answer.status, answer.text)
        error = answer.json["error"]
        self.assert_fields(error, code=code, **expected)
        self.assertTrue(error["reason"] and error["message"], error)
        self.assertIs(error["transient"], "Retry-After" in answer.headers)
        return error

    def assert_counts(self, claim, available=0, consumed=0, displaced=0):
        self.assertEqual(
            {"available": available, "consumed": consumed, "displaced": displaced},
            self.show(claim)["counts"],
        )

    def refused(self, caller, flavor, hints=None, **fields):
        """Create a server that finds no host, and return its fault's message."""
        server = self.create(caller, flavor, hints, expect="ERROR", **fields)
        message = server["fault"]["message"]
        self.assertStartsWith(message, "No valid host was found.")
        return message

    def assertStartsWith(self, text, start):
        self.assertEqual(start, text[: len(start)], text)
