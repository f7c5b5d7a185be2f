"""Races 8 projects' operations on a nearly full cloud, and checks every outcome."""

import argparse
import functools
import statistics
import time

import sqlalchemy as sa

from placeable_plugin.sandbox.cloud import Sandbox
from placeable_plugin.sandbox.site import Settings
from tests.campaigns.load import cloud
from tests.campaigns.load.findings import Findings, Rule
from tests.campaigns.load.logs import Logs
from tests.campaigns.load.workload import Workload
from tests.campaigns.races import oversell

DATABASES = ("mariadb", "snapshot-isolation", "galera")
#: A real server costs ten times the CPU of a claim.
#: Direct allocations do not count as operations.
MIX = {
    "book": 170,
    "reshape": 170,
    "renew": 400,
    "release": 100,
    "expire": 110,
    "create_held": 17,
    "create_other": 4,
    "delete": 18,
    "move": 4,
    "disable": 4,
    "allocate": 50,
}
THREADS = 16
_GALERA = ("wsrep_replicated", "wsrep_local_cert_failures", "wsrep_local_bf_aborts")


def main(argv):
    parser = argparse.ArgumentParser(prog="tools/campaign races", description=__doc__)
    parser.add_argument(
        "--database",
        choices=DATABASES,
        nargs="+",
        default=DATABASES,
        help="(default: each in turn)",
    )
    parser.add_argument(
        "--operations", type=int, default=10_000, help="(default: 10000)"
    )
    parser.add_argument(
        "--minutes",
        type=float,
        default=60,
        help="fail after this long on one database (default: 60)",
    )
    parser.add_argument(
        "--rounds", type=int, default=40, help="of the oversell race (default: 40)"
    )
    cloud.add_arguments(parser)
    args = parser.parse_args(argv)
    with cloud.directory(args.dir) as root:
        statuses = [_on(database, root / database, args) for database in args.database]
    return max(statuses)


def race(
    sandbox, findings, operations, minutes, seed, *, nodes=12, projects=8, mix=MIX
):
    workload = Workload(
        sandbox, findings, [f"{nodes}x16:32768:100"], projects=projects, seed=seed
    )
    logs = Logs(sandbox, findings)
    deadline = time.monotonic() + 60 * minutes
    workload.run(
        mix, THREADS, lambda: workload.done >= operations or time.monotonic() > deadline
    )
    full = statistics.median(workload.invariants.fullness)
    findings.say(f"{workload.done:,} operations, at a median of {full:.0%} full")
    findings.check(Rule.SETTLES, workload.done >= operations, "the time ran out")
    workload.invariants.audit()
    workload.clear_away()
    logs.check_placement()


def _on(database, root, args):
    findings = Findings(functools.partial(print, flush=True))
    findings.say(f"Races on {database}, with seed {args.seed}")
    backend = "galera" if database == "galera" else "servers"
    settings = Settings(
        backend, options=cloud.OPTIONS, apis=2, schedulers=2, placements=4
    )
    with Sandbox.up(root, settings=settings) as sandbox:
        if database == "snapshot-isolation":
            sandbox.configure("mariadb.cnf", "mysqld.innodb_snapshot_isolation=ON")
            sandbox.restart("mariadb")
        query = "SELECT @@version, @@innodb_snapshot_isolation"
        ((version, isolation),) = sandbox.sql("placement", query)
        findings.say(f"MariaDB {version}, innodb_snapshot_isolation={isolation}")
        race(sandbox, findings, args.operations, args.minutes, args.seed)
        if database == "galera":
            _describe_cluster(sandbox, findings)
        if args.rounds:
            _oversell(sandbox, findings, args.rounds)
    return findings.report()


def _describe_cluster(sandbox, findings):
    for member in sandbox.backend.members:
        engine = sa.create_engine(member.url("placement"), poolclass=sa.NullPool)
        with engine.connect() as connection:
            status = dict(connection.exec_driver_sql("SHOW GLOBAL STATUS").all())
        figures = ", ".join(f"{name}={status[name]}" for name in _GALERA)
        findings.say(f"{member.name}: {figures}")


def _oversell(sandbox, findings, rounds):
    def play(name):
        results = [oversell.race(sandbox) for _ in range(rounds)]
        oversold = sum(granted > oversell.ROOM for granted, _ in results)
        findings.say(
            f"{name} Placement oversold in {oversold} of {rounds} rounds, granted at "
            f"most {max(results)[0]} of {oversell.ROOM}, and answered 500 "
            f"{sum(failed for _, failed in results)} times"
        )
        return results

    for granted, failed in play("Guarded"):
        findings.check(Rule.ROOM, granted == oversell.ROOM, f"{granted} were granted")
        findings.check(Rule.ANSWER, not failed, "a racing allocation had a 500")
    oversell.make_placement_stock(sandbox)
    play("Stock")
