"""Third-party filters that fail, stall or pry, for the flavors that ask them to."""

import pathlib
import time
import traceback
import uuid

from nova.scheduler import filters

_IMAGE = "id name status size min_ram min_disk disk_format container_format properties"
_SERVER = (
    "uuid project_id user_id host node flavor instance_type_id image_ref vcpus "
    "memory_mb root_gb vm_state task_state metadata system_metadata availability_zone"
)


def _spec(spec, key):
    return spec.flavor.extra_specs.get(f"vendor:{key}")


class FaultyFilter(filters.BaseHostFilter):
    """Raises while the file ``vendor:fault`` exists."""

    def host_passes(self, host_state, spec):
        if (path := _spec(spec, "fault")) and pathlib.Path(path).exists():
            raise RuntimeError(f"The vendor's licence for {host_state.host} is void")
        return True


class GateFilter(filters.BaseHostFilter):
    """Leaves a file in the directory ``vendor:gate``, and waits until it is gone."""

    def host_passes(self, host_state, spec):
        if (path := _spec(spec, "gate")) and (gate := pathlib.Path(path)).exists():
            # Upkeep may check a new hold's constraints at any time, and is let through.
            if any("/upkeep/" in frame.filename for frame in traceback.extract_stack()):
                return True
            (gate / uuid.uuid4().hex).touch()
            while gate.exists():
                time.sleep(0.05)
        return True


class PryingFilter(filters.BaseHostFilter):
    """With ``vendor:pry``, reads the image and the host's servers."""

    def host_passes(self, host_state, spec):
        if _spec(spec, "pry"):
            for field in _IMAGE.split():
                getattr(spec.image, field)
            for server in host_state.instances.values():
                for field in _SERVER.split():
                    getattr(server, field)
        return True
