"""What an operator does after a crash."""

from tests.campaigns.load.findings import Rule
from tests.campaigns.load.records import Records
from tests.campaigns.load.timing import until

_PATIENCE = 120
_SERVERS = {
    "nova_api": "SELECT instance_uuid FROM build_requests",
    "nova_cell0": "SELECT uuid FROM instances WHERE deleted = 0",
    "nova_cell1": "SELECT uuid FROM instances WHERE deleted = 0",
}


def restart(sandbox, service):
    """Start a service, and wait for the others to find it again."""
    sandbox.start(service)
    for program in sandbox.backend.programs():
        if not until(program.ready, _PATIENCE):
            raise AssertionError(f"{program.name} did not survive {service}'s restart")


def delete_servers(sandbox, findings):
    """Delete every server, and have Nova's own tool clear up what is left."""
    records, admin = Records(sandbox), sandbox.caller("admin").compute

    def servers():
        return {
            row[0]
            for database, query in _SERVERS.items()
            for row in records.read(database, query)[0]
        }

    def consumers():
        return records.rows("SELECT DISTINCT consumer_id FROM allocations")

    for attempt in range(4):
        for server in servers():
            if attempt:  # Nova ignores a delete once it has lost the first one's cast.
                reset = {"os-resetState": {"state": "error"}}
                admin.post(f"/servers/{server}/action", reset)
            admin.delete(f"/servers/{server}")
        if until(lambda: not servers(), 15):
            break
    findings.check(Rule.SETTLES, not servers(), f"{servers()} cannot be deleted")
    if not until(lambda: not consumers(), 2):
        moves = records.read("nova_cell1", "SELECT uuid FROM migrations")[0]
        for consumer in consumers():
            owner = "a migration's" if consumer in moves else "a deleted server's"
            findings.count("allocation left to nova-manage", owner)
        sandbox.nova_manage("placement", "audit", "--delete")
