# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  shapes:
    description:
      - What each kind of server needs, and how many there are.
      - Each has a C(flavor), or C(cpus), C(memory) in MB and C(disk) in GB.
      - It may also have C(count), C(spread), C(availability_zone), C(image),
        C(server_group), C(boot_from_volume), C(disk_spec), C(tags), C(affinity) and,
        in a claim, the C(servers) to adopt.
      - Its C(networks) are a list of networks, or of dictionaries with either C(uuid)
        or C(port). Each network or port is a name or an id.
      - A shape for one server's resize has just C(for_server), the server's name or
        id, and C(flavor). One for its unshelve has C(for_server) alone.
    type: list
    elements: raw
  project_id:
    description: The project to act for. Only for admins.
    type: str
  drain_host:
    description:
      - In place of O(shapes), the servers of this host, on any other host.
        Only for admins.
    type: str
  wait:
    description:
      - Whether to keep trying, for O(timeout) seconds, while the shapes do not fit
        for a transient reason.
    type: bool
    default: false
requirements:
  - placeable-plugin
"""
