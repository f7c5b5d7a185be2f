"""Which of Nova's services each option is given to, as Nova's manual has it."""

from placeable_plugin.sandbox import ini

CONTROLLERS = ("api", "conductor", "scheduler")
BUILDERS = ("api", "conductor", "computes")
# By option, or else by section. What is not here goes to every service.
READERS = {
    "DEFAULT.allow_resize_to_same_host": ("api",),
    **{
        f"DEFAULT.{option}": ("computes",)
        for option in (
            "compute_driver",
            "cpu_allocation_ratio",
            "ram_allocation_ratio",
            "disk_allocation_ratio",
            "initial_cpu_allocation_ratio",
            "initial_ram_allocation_ratio",
            "initial_disk_allocation_ratio",
            "reserved_host_cpus",
            "reserved_host_memory_mb",
            "reserved_host_disk_mb",
            "max_concurrent_builds",
            "max_concurrent_snapshots",
            "max_concurrent_live_migrations",
        )
    },
    "api_database": CONTROLLERS,
    "cinder": BUILDERS,
    "compute.live_migration_wait_for_vif_plug": ("computes",),
    "conductor": ("conductor",),
    "database": CONTROLLERS,
    "filter_scheduler": ("scheduler",),
    "filter_scheduler.pci_in_placement": CONTROLLERS,
    "filter_scheduler.track_instance_changes": ("scheduler", "computes"),
    "glance": BUILDERS,
    "keystone_authtoken": ("api",),
    "libvirt": ("computes",),
    "neutron": BUILDERS,
    "oslo_limit": ("api", "conductor"),
    "pci": ("computes",),
    "pci.alias": ("api", "computes"),
    "placeable": ("api", "scheduler"),
    "quota": ("api", "conductor"),
    "scheduler": ("scheduler",),
    "service_user": BUILDERS,
    "vnc": ("api", "computes"),
}


def select(sections: ini.Sections, kind: str) -> ini.Sections:
    """The part of a whole ``nova.conf`` that one kind of service is given."""
    chosen: ini.Sections = {}
    for section, options in sections.items():
        for option, value in options.items():
            readers = READERS.get(f"{section}.{option}") or READERS.get(section)
            if readers is None or kind in readers:
                chosen.setdefault(section, {})[option] = value
    # This is the one prefilter that signs in to Neutron as Nova's own user.
    if "query_placement_for_routed_network_aggregates" in chosen.get("scheduler", {}):
        chosen["neutron"] = sections["neutron"]
    return chosen
