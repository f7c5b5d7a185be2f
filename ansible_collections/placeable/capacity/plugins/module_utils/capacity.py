# SPDX-License-Identifier: Apache-2.0

"""What both modules share: the connection, the shapes and the errors."""

from __future__ import annotations

import traceback

from ansible.module_utils.basic import missing_required_lib
from ansible_collections.openstack.cloud.plugins.module_utils.openstack import (
    OpenStackModule,
)

try:
    from keystoneauth1.exceptions import ClientException

    from placeable_plugin import client
    from placeable_plugin.client import difference, shapes
    from placeable_plugin.core import durations
except ImportError:
    IMPORT_ERROR = traceback.format_exc()
    difference = durations = client = None
else:
    IMPORT_ERROR = None

# The modules take the SDK from here, so that one place reports its absence.
__all__ = ["COMMON_ARGUMENTS", "CapacityModule", "client", "difference", "durations"]

COMMON_ARGUMENTS = {
    "shapes": {"type": "list", "elements": "raw"},
    "project_id": {},
    "drain_host": {},
    "wait": {"type": "bool", "default": False},
}


class CapacityModule(OpenStackModule):
    """A subclass implements ``act``, which returns the module's results."""

    def run(self):
        if IMPORT_ERROR:
            self.fail_json(
                msg=missing_required_lib("placeable-plugin"), exception=IMPORT_ERROR
            )
        self.capacity = client.Capacity(self.conn)
        self.wait = self.params["timeout"] if self.params["wait"] else 0
        try:
            self.shapes = self._read_shapes()
            return self.act()
        except client.CapacityError as error:
            self.fail_json(msg=error.message, error=error.fields, **self.results)
        except (client.exceptions.InvalidShape, ClientException) as error:
            self.fail_json(msg=str(error), **self.results)

    def read_shape(self, entry, where):
        """With its numbers as numbers, though a template may have made them text."""
        return shapes.from_data(entry, where)

    def _read_shapes(self):
        if self.params["shapes"] is None:
            return None
        return [
            self.read_shape(entry, f"shapes[{index}]")
            for index, entry in enumerate(self.params["shapes"])
        ]
