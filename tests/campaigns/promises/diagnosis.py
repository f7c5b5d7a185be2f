"""Prints what is needed to find out why a hold broke a rule."""

import itertools
import json
import re

#: Later failures get only their one line.
_MOST = 8
_EVENTS = 15
_CELLS = "SELECT numa_topology FROM compute_nodes WHERE host = :host"
_DEVICES = """
    SELECT d.address, d.numa_node, d.status, d.instance_uuid FROM pci_devices d
    JOIN compute_nodes n ON n.id = d.compute_node_id
    WHERE n.host = :host AND d.deleted = 0"""
_SERVERS = """
    SELECT i.uuid, i.host, i.vm_state, i.task_state, x.flavor, x.numa_topology
    FROM instances i JOIN instance_extra x ON x.instance_uuid = i.uuid
    WHERE i.deleted = 0 AND (i.host = :host OR i.uuid IN (
        SELECT instance_uuid FROM migrations
        WHERE :host IN (source_compute, dest_compute)
            AND status NOT IN ('confirmed', 'reverted', 'error')))"""
_TROUBLE = re.compile(r" (WARNING|ERROR) |returned 0 hosts|Insufficient|re-scheduled")


class Diagnosis:
    def __init__(self, sandbox, findings, ledger):
        self._sandbox, self._findings, self._ledger = sandbox, findings, ledger
        self._described = itertools.count()
        self._starts = {p: p.stat().st_size for p in sandbox.site.log.iterdir()}

    def new_log(self, path):
        """What has been written to a log since this was made."""
        return path.read_bytes()[self._starts.get(path, 0) :].decode(errors="replace")

    def describe(self, hold, server_id):
        if next(self._described) >= _MOST:
            return
        holds = self._ledger.holds()
        # A create that names no hold may have been sent to any of its twins' nodes.
        twins = (h for h in holds if h.state == "available" and h.is_twin_of(hold))
        lines = []
        for host in sorted({hold.host, *(twin.host for twin in twins)}):
            here = [each for each in holds if each.host == host]
            lines += [f"{host}:", *self._hardware(host), *self._servers(host), *here]
            lines += self._events({each.id for each in here})
        lines += self._trouble(server_id) if server_id else []
        self._findings.say("\n    ".join(map(str, ["Diagnosis", *lines])))

    def _rows(self, query, host):
        return self._sandbox.sql("nova_cell1", query, host=host)

    def _hardware(self, host):
        ((topology,),) = self._rows(_CELLS, host)
        for cell in _cells(topology):
            pages = ", ".join(
                "{used} of {total} pages of {size_kb} KB".format(**_data(size))
                for size in cell["mempages"]
            )
            yield (
                f"cell {cell['id']}: pinned {sorted(cell['pinned_cpus'])} of "
                f"{sorted(cell['pcpuset'])}, {cell['cpu_usage']} of "
                f"{len(cell['cpuset'])} shared CPUs, {cell['memory_usage']} of "
                f"{cell['memory']} MB, {pages}"
            )
        for address, cell, status, server in self._rows(_DEVICES, host):
            yield f"device {address} in cell {cell}: {status} {server or ''}"

    def _servers(self, host):
        for row in self._rows(_SERVERS, host):
            flavors = {
                k: _data(v)["name"] for k, v in json.loads(row.flavor).items() if v
            }
            cells = [cell["id"] for cell in _cells(row.numa_topology)]
            yield (
                f"server {row.uuid} on {row.host}: {flavors} {row.vm_state} "
                f"{row.task_state or ''} in cells {cells}"
            )

    def _events(self, hold_ids):
        events = [
            event
            for event in self._ledger.latest_events()
            if event["hold_id"] in hold_ids and event["type"] != "hold_missed"
        ]
        form = "event {at} {type} hold {hold_id} server {server_id} {details}"
        return [form.format(**event) for event in events[-_EVENTS:]]

    def _trouble(self, server_id):
        """The lines of Nova's log that say why a server was refused."""
        for path in self._sandbox.log_files("scheduler"):
            for line in self.new_log(path).splitlines():
                if server_id in line and _TROUBLE.search(line):
                    yield line[:600]


def _data(primitive):
    return primitive["nova_object.data"]


def _cells(topology):
    return map(_data, _data(json.loads(topology))["cells"]) if topology else ()
