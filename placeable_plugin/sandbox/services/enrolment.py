"""Empties the cloud, and enrols the hosts that will each run a nova-compute."""

import json
import shutil

from nova.virt import node as node_identity

from placeable_plugin.sandbox import nodes
from placeable_plugin.sandbox.backends import BACKENDS
from placeable_plugin.sandbox.services import populate, wipe
from placeable_plugin.sandbox.services.schedulers import Schedulers
from placeable_plugin.sandbox.services.tables import Databases
from placeable_plugin.sandbox.site import UUIDS_FILE, Site


def enrol(site: Site) -> None:
    databases = Databases(BACKENDS[site.settings.backend](site))
    schedulers = Schedulers(site)
    wanted = nodes.load(site.nodes_json)
    schedulers.forget_aggregates()
    wipe.wipe(databases)
    populate.populate(databases, wanted)
    schedulers.report_aggregates()

    table = databases.cells[1].table("compute_nodes")
    rows = databases.cells[1].execute(table.select())
    for host in {row.host for row in rows}:
        uuids = {row.hypervisor_hostname: row.uuid for row in rows if row.host == host}
        state = site.host_state(host)
        shutil.rmtree(state, ignore_errors=True)
        (state / "instances").mkdir(parents=True)
        (state / UUIDS_FILE).write_text(json.dumps(uuids))
        (state / node_identity.COMPUTE_ID_FILE).write_text(min(uuids.values()))
