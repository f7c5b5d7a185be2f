#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: dry_run
short_description: Ask whether a set of servers would fit now
version_added: 0.1.0
author: The Placeable project (!UNKNOWN)
description:
  - Asks the cloud's scheduler whether it could place the shapes, and if not, why.
  - It changes nothing, and "does not fit" is an answer, not a failure.
options:
  use_holds:
    description: Whether members may take the project's available holds.
    type: bool
    default: true
  claim:
    description: Ask only about the holds of the claim with this name or id.
    type: str
  exclude_hosts:
    description: Hosts to leave out. Only for admins.
    type: list
    elements: str
attributes:
  check_mode:
    description: Runs as usual in check mode.
    support: full
  diff_mode:
    description: There is never a difference to show.
    support: N/A
    details: The module changes nothing.
extends_documentation_fragment:
  - placeable.capacity.capacity
  - openstack.cloud.openstack
"""

EXAMPLES = r"""
- name: Stop unless three large servers fit
  placeable.capacity.dry_run:
    shapes:
      - flavor: m1.large
        count: 3
  register: answer
  failed_when: not answer.fits
"""

RETURN = r"""
fits:
  description: Whether every member found a node.
  returned: success
  type: bool
placed:
  description: How many members found a node.
  returned: success
  type: int
held:
  description: How many of those would take a hold.
  returned: success
  type: int
message:
  description: Which shape does not fit, why, and what to do, in one sentence.
  returned: when the set does not fit
  type: str
shape:
  description: The index of the refused member, with counts expanded.
  returned: when the set does not fit
  type: int
entry:
  description: The index in O(shapes) of the refused member.
  returned: when the set does not fit
  type: int
stage:
  description: The stage of scheduling that left no node.
  returned: when the set does not fit
  type: str
  sample: sufficient_idle_memory
check:
  description: The filter or resource class behind the stage.
  returned: when the set does not fit
  type: str
cause:
  description: V(fragmentation), V(saturation), V(constraint) or V(quota).
  returned: when the set does not fit
  type: str
transient:
  description: Whether waiting may help.
  returned: when the set does not fit
  type: bool
holdable:
  description: Whether a claim could book the set all the same. Null if unknown.
  returned: when the set does not fit
  type: bool
blocked_by_holds:
  description: Whether the set would fit but for held room.
  returned: when the set does not fit
  type: bool
shapes:
  description: Each member's node and candidates.
  returned: for an admin
  type: list
  elements: dict
"""

from ansible_collections.placeable.capacity.plugins.module_utils.capacity import (
    COMMON_ARGUMENTS,
    CapacityModule,
)


class DryRunModule(CapacityModule):
    argument_spec = {
        "use_holds": {"type": "bool", "default": True},
        "claim": {},
        "exclude_hosts": {"type": "list", "elements": "str"},
        **COMMON_ARGUMENTS,
    }
    module_kwargs = {
        "supports_check_mode": True,
        "required_one_of": [("shapes", "drain_host")],
        "mutually_exclusive": [
            ("drain_host", other) for other in ("shapes", "claim", "project_id")
        ],
    }

    def act(self):
        names = ("use_holds", "claim", "project_id", "exclude_hosts", "drain_host")
        answer = self.capacity.check(
            self.shapes, wait=self.wait, **{name: self.params[name] for name in names}
        )
        return {"changed": False, **answer.to_plain()}


def main():
    DryRunModule()()


if __name__ == "__main__":
    main()
