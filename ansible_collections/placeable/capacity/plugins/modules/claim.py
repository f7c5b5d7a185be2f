#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: claim
short_description: Book room for servers, and keep it booked
version_added: 0.1.0
author: The Placeable project (!UNKNOWN)
description:
  - Makes the project's active claim of this name match the task, or ends it.
  - An ordinary create in the project then takes one of its holds, and deleting the
    server gives the hold back.
  - An option that is left out stays as it is.
options:
  name:
    description: The claim's name.
    type: str
    required: true
  state:
    description:
      - Whether the claim should exist. Ending it never touches a server.
      - V(absent) ends the whole claim, whatever the options that describe it say, so
        one task can serve for both states.
    type: str
    choices: [present, absent]
    default: present
  expires_in:
    description:
      - How long the claim lasts from when it is booked or renewed, in seconds or
        such as V(90m), V(4h) or V(30d).
      - Required if O(state=present).
    type: raw
  renew_within_seconds:
    description:
      - Renew the claim if it has less than this left.
      - The default is half of O(expires_in). V(0) never renews.
    type: int
  rebook:
    description: Whether to book displaced holds again. By default they are.
    type: bool
  match:
    description:
      - Which creates take the holds unasked. V(any), V(explicit) for none, or a
        dictionary with any of C(user_id), C(tags) and C(metadata).
    type: raw
  limits:
    description:
      - Room in C(cpus), C(memory) and C(disk) to keep for the project, cloud-wide.
        An empty dictionary removes them. Only for admins.
    type: dict
attributes:
  check_mode:
    description:
      - Asks the dry run about the members that need new room, and fails if they
        could not be booked.
    support: full
  diff_mode:
    description: Shows the claim before and after.
    support: full
extends_documentation_fragment:
  - placeable.capacity.capacity
  - openstack.cloud.openstack
"""

EXAMPLES = r"""
- name: Keep room for two runners on different nodes
  placeable.capacity.claim:
    name: runners
    shapes:
      - flavor: m1.large
        count: 2
        spread: true
    expires_in: 30d

- name: Release it
  placeable.capacity.claim:
    name: runners
    state: absent
"""

RETURN = r"""
claim:
  description:
    - The claim, with its C(id), C(expires_at), C(counts) and C(holds).
    - In check mode it is the claim as it stands, which is null for a new one.
  returned: when O(state=present)
  type: dict
dry_run:
  description: The answer about the members that need new room.
  returned: in check mode, if there are any
  type: dict
error:
  description: The API's error, with C(reason), C(transient) and perhaps C(stage).
  returned: when the cloud refuses
  type: dict
"""

import datetime

from ansible_collections.placeable.capacity.plugins.module_utils.capacity import (
    COMMON_ARGUMENTS,
    CapacityModule,
    client,
    difference,
    durations,
)


class ClaimModule(CapacityModule):
    argument_spec = {
        "name": {"required": True},
        "state": {"choices": ["present", "absent"], "default": "present"},
        "expires_in": {"type": "raw"},
        "renew_within_seconds": {"type": "int"},
        "rebook": {"type": "bool"},
        "match": {"type": "raw"},
        "limits": {"type": "dict"},
        **COMMON_ARGUMENTS,
    }
    module_kwargs = {
        "supports_check_mode": True,
        "required_if": [("state", "present", ("expires_in",))],
        "mutually_exclusive": [("shapes", "drain_host")],
    }

    def act(self):
        if self.params["state"] == "absent":
            return self._end()

        self._check_drain()
        self.rebook = self.params["rebook"] is not False
        claim = self._find()
        self._resolve_names(claim)
        before = _summary(claim)
        if self.check_mode:
            after = self._predict(claim)
        else:
            claim = self._create() if claim is None else self._update(claim)
            after = _summary(claim)
        if claim is None:
            return self._results(before, after, claim=None)
        for warning in claim.warnings:
            self.warn(warning)
        return self._results(before, after, claim=claim.to_plain())

    def _end(self):
        claim = self._find()
        if claim is not None and not self.check_mode:
            self.capacity.delete_claim(claim)
        return self._results(_summary(claim), {})

    def _check_drain(self):
        # Not in mutually_exclusive, which would bind state=absent too.
        for other in ("match", "limits"):
            if None not in (self.params["drain_host"], self.params[other]):
                self.fail_json(msg=f"{other} cannot be given with drain_host.")

    def _resolve_names(self, claim):
        """Put ids in the shapes, so that they can be compared with the claim's."""
        try:
            self.shapes = self.shapes and self.capacity.resolve_shapes(
                self.shapes, project_id=self.params["project_id"]
            )
        except client.InvalidShape:
            # A port or a server that has been deleted must not let the claim lapse.
            if claim is not None and not self.check_mode:
                self._renew(claim, self._changes(claim).get("expires_in"))
            raise

    def _results(self, before, after, **more):
        results = {**self.results, **more, "changed": before != after}
        if self.ansible._diff:
            results["diff"] = {"before": before, "after": after}
        return results

    def _find(self):
        named = self.capacity.claims(
            name=self.params["name"], project_id=self.params["project_id"]
        )
        return next(named, None)

    def _changes(self, claim):
        """The fields to send, which for a claim that is as wanted are none."""
        try:
            lifetime = durations.parse(str(self.params["expires_in"]))
        except ValueError as error:
            self.fail_json(msg=f"expires_in: {error}")
        wanted = {
            "shapes": self.shapes,
            "match": self.params["match"],
            "limits": self.params["limits"]
            and self.read_shape(self.params["limits"], "limits"),
        }
        wanted = {key: value for key, value in wanted.items() if value is not None}
        if claim is None:
            if not (self.shapes or wanted.get("limits") or self.params["drain_host"]):
                self.fail_json(msg="A new claim needs shapes, limits or drain_host.")
            return {**wanted, "expires_in": lifetime}

        if self.params["drain_host"] not in (None, claim.drain_host):
            self.fail_json(
                msg=f"The claim {claim.name} is not a drain of "
                f"{self.params['drain_host']}. End it first, or choose another name."
            )
        current = _summary(claim)
        changes = {
            key: value
            for key, value in wanted.items()
            if difference.canonical(value) != current[key]
        }
        margin = self.params["renew_within_seconds"]
        if margin is None:
            margin = lifetime / 2
        # A renewal never brings the end closer.
        if claim.seconds_left < min(margin, lifetime):
            changes["expires_in"] = lifetime
        return changes

    def _create(self):
        try:
            return self.capacity.create_claim(
                self.params["name"],
                project_id=self.params["project_id"],
                drain_host=self.params["drain_host"],
                wait=self.wait,
                **self._changes(None),
            )
        except client.CapacityError:
            # Several hosts of a play may run this task at once, and one has won.
            claim = self._find()
            if claim is None:
                raise
            return self._update(claim)

    def _update(self, claim):
        changes = self._changes(claim)
        # On its own, so that growth that is refused cannot let the claim lapse.
        claim = self._renew(claim, changes.pop("expires_in", None))
        if changes:
            claim = self.capacity.update_claim(claim, wait=self.wait, **changes)
            self.results["changed"] = True
        if self.rebook and claim.counts["displaced"]:
            claim = self.capacity.rebook_claim(claim, wait=self.wait)
        return claim

    def _renew(self, claim, lifetime):
        if lifetime is not None:
            claim = self.capacity.update_claim(claim, expires_in=lifetime)
            self.results["changed"] = True
        return claim

    def _predict(self, claim):
        changes = self._changes(claim)
        after = _summary(claim) or {"name": self.params["name"]}
        if "expires_in" in changes:
            lifetime = datetime.timedelta(seconds=changes.pop("expires_in"))
            end = datetime.datetime.now(datetime.UTC) + lifetime
            after["expires_at"] = f"{end:%Y-%m-%dT%H:%M:%SZ}"
        after.update({key: difference.canonical(v) for key, v in changes.items()})
        if self.rebook:
            after["displaced"] = 0

        if claim is None and self.params["drain_host"]:
            self._ask(drain_host=self.params["drain_host"])
        elif claim is None or not claim.drain_host:
            wanted = self.shapes or after.get("shapes", [])
            self._ask_about(difference.growth(claim, wanted, rebook=self.rebook))
        return after

    def _ask_about(self, shapes):
        members = sum(shape.get("count", 1) for shape in shapes)
        if not members:
            return
        most = self.capacity.get_capabilities().limits.get("max_dry_run_members")
        if most and members > most:
            self.warn(f"Room was not checked: a dry run takes at most {most} members.")
        else:
            self._ask(
                shapes=shapes, use_holds=False, project_id=self.params["project_id"]
            )

    def _ask(self, **question):
        answer = self.capacity.check(**question)
        self.results["dry_run"] = answer.to_plain()
        if not (answer.fits or answer.holdable):
            self.fail_json(msg=answer.message, **self.results)


def _summary(claim):
    """What a task can change about a claim. Consuming a hold is no change."""
    if claim is None:
        return {}
    return {
        "name": claim.name,
        "shapes": difference.canonical(claim.shapes),
        "match": difference.canonical(claim.match),
        "limits": claim.limits or {},
        "expires_at": claim.expires_at,
        "displaced": claim.counts["displaced"],
    }


def main():
    ClaimModule()()


if __name__ == "__main__":
    main()
