"""A Cinder driver for storage that is never full and keeps no data."""

from typing import Any

from cinder.volume import driver


class Driver(driver.BaseVD):
    VERSION = "1.0"

    def _succeed(self, *args: Any, **kwargs: Any) -> None:
        """With no data to keep, Cinder's own record is all that there is to change."""

    check_for_setup_error = _succeed
    create_volume = create_cloned_volume = extend_volume = delete_volume = _succeed
    create_snapshot = create_volume_from_snapshot = delete_snapshot = _succeed
    create_export = ensure_export = remove_export = terminate_connection = _succeed
    copy_image_to_volume = _succeed

    def clone_image(self, *args: Any, **kwargs: Any) -> tuple[None, bool]:
        # Otherwise Cinder would attach the volume to this machine, to copy the image.
        return None, True

    def initialize_connection(self, volume: Any, connector: Any) -> dict[str, Any]:
        return {"driver_volume_type": "fake", "data": {"volume_id": volume.id}}

    def _update_volume_stats(self) -> None:
        self._stats = {
            "volume_backend_name": "sandbox",
            "vendor_name": "sandbox",
            "driver_version": self.VERSION,
            "storage_protocol": "fake",
            "total_capacity_gb": "infinite",
            "free_capacity_gb": "infinite",
            "reserved_percentage": 0,
            "multiattach": True,
        }
