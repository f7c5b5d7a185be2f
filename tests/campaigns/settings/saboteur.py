"""A filter that no dry run can predict. Only a sabotaged scheduler imports it."""

from typing import Any

from nova import context, exception, objects
from nova.scheduler import filters

from tests.campaigns.settings.layout import ASIDE, LARGE


class SaboteurFilter(filters.BaseHostFilter):
    """Keeps real creates, but no question or booking, off the two smaller hosts."""

    def host_passes(self, host_state: Any, spec: Any) -> bool:
        if host_state.host in (LARGE, ASIDE):
            return True
        try:
            objects.InstanceMapping.get_by_instance_uuid(
                context.get_admin_context(), spec.instance_uuid
            )
        except exception.InstanceMappingNotFound:
            return True
        return False
