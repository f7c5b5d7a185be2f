"""Prepares a sandbox for Tempest, and describes it in ``tempest.conf``."""

from placeable_plugin.sandbox import accounts, ini
from placeable_plugin.sandbox.site import IMAGE_ID

NODES = 3
# Nova's defaults, and the two that Tempest's scheduling tests need.
FILTERS = (
    "ComputeFilter,ComputeCapabilitiesFilter,ImagePropertiesFilter,"
    "ServerGroupAntiAffinityFilter,ServerGroupAffinityFilter,"
    "SameHostFilter,DifferentHostFilter"
)
WAITING = {"build_interval": 1, "build_timeout": 120}


def write(sandbox):
    """Write the file, and return its path."""
    site, admin = sandbox.site, sandbox.caller("admin")
    extensions = admin.network.get("/v2.0/extensions").ok()["extensions"]
    sections = {
        "DEFAULT": {"log_file": site.log / "tempest.log"},
        "oslo_concurrency": {"lock_path": site.run},
        "auth": {
            "admin_username": "admin",
            "admin_project_name": "admin",
            "admin_password": accounts.PASSWORD,
            "create_isolated_networks": False,
            "tempest_roles": "member",
        },
        "identity": {"uri_v3": site.url("identity"), "region": accounts.REGION},
        "compute": {
            **WAITING,
            "image_ref": IMAGE_ID,
            "image_ref_alt": _second_image(admin.image),
            "flavor_ref": "1",
            "flavor_ref_alt": "2",
            "fixed_network_name": "sandbox",
            "min_compute_nodes": NODES,
            "max_microversion": "latest",
        },
        "compute-feature-enabled": {
            "resize": True,
            "shelve_migrate": True,
            "live_migrate_back_and_forth": True,
            "block_migration_for_live_migration": True,
            "volume_backed_live_migration": True,
            "scheduler_enabled_filters": FILTERS,
            # The simulated hypervisor uploads no image and has no console.
            "snapshot": False,
            "console_output": False,
        },
        "network-feature-enabled": {
            "api_extensions": ",".join(each["alias"] for each in extensions),
            "floating_ips": False,
        },
        "volume": {**WAITING, "max_microversion": "latest"},
        # One test logs in to its guest regardless. With floating addresses as the way
        # in, and none to be had, it fails before it opens a connection.
        "validation": {"run_validation": False, "connect_method": "floating"},
        "service_available": {"swift": False, "horizon": False},
    }
    path = site.root / "tempest.conf"
    path.write_text(ini.render(sections))
    return path


def _second_image(glance):
    formats = {"disk_format": "raw", "container_format": "bare"}
    image = {"name": "second", "visibility": "public", **formats}
    made = glance.post("/v2/images", image).ok()["id"]
    binary = {"Content-Type": "application/octet-stream"}
    glance.put(f"/v2/images/{made}/file", bytes(1024), binary).ok()
    return made
