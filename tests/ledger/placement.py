"""Placement with the guard, in this process.

The database is SQLite in memory. ``PLACEABLE_TEST_DATABASE`` names another, such
as ``mysql+pymysql://user:password@127.0.0.1/scratch``, which the tests empty.
"""

import datetime
import functools
import json
import logging
import os
import uuid

import msgspec
import webob
from oslo_config import cfg
from placement import deploy as stock
from placement.db.sqlalchemy import migration as stock_migration
from placement.db.sqlalchemy import models

from placeable_plugin.core.admission.check import Ceilings
from placeable_plugin.core.model.shape import Flavor, Shape
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.protocol import wire
from placeable_plugin.core.protocol.allocation_key import KEY
from placeable_plugin.ledger import deploy, offline, policy, private
from placeable_plugin.ledger.db import schema, tables

CEILINGS = Ceilings(1000, 1000, 100)
LONG_AGO = datetime.datetime(2001, 1, 1)
_STANDARD = {"traits", "resource_classes"}


@functools.cache
def applications():
    """Placement with the guard, and a worker without it on the same database."""
    config = cfg.ConfigOpts()
    private.register_options(config)
    url = os.environ.get("PLACEABLE_TEST_DATABASE", "sqlite://")
    config.set_default("connection", url, "placement_database")
    config.set_default("auth_strategy", "noauth2", "api")
    config([], default_config_files=[])
    logging.getLogger("placement").setLevel(logging.ERROR)
    private.connect(config)
    stock_migration.create_schema()
    schema.db_sync(offline.engine())
    unguarded = stock.loadapp(config)
    deploy.install()
    guarded = stock.loadapp(config)
    private.register_rules(policy.list_rules())
    return guarded, unguarded


def new_id():
    return str(uuid.uuid4())


def shape(size, project="a", **fields):
    flavor = Flavor(None, "", size.get("VCPU", 0), size.get("MEMORY_MB", 0), 0)
    return Shape(flavor, size, project, **fields)


class Placement:
    """An empty cloud, and the requests that Nova and the plugin make of it."""

    def __init__(self):
        self.application, self.unguarded = applications()
        self.engine = offline.engine()
        with self.engine.begin() as connection:
            connection.execute(
                private.providers.update().values(
                    parent_provider_id=None, root_provider_id=private.providers.c.id
                )
            )
            if self.engine.name != "sqlite":
                connection.exec_driver_sql("SET foreign_key_checks = 0")
            for metadata in (tables.METADATA, models.BASE.metadata):
                for table in reversed(metadata.sorted_tables):
                    if table.name not in _STANDARD:
                        connection.execute(table.delete())
            if self.engine.name != "sqlite":
                connection.exec_driver_sql("SET foreign_key_checks = 1")

    def request(self, method, path, body=None, version="1.36", roles="admin,service"):
        request = webob.Request.blank(path, method=method, accept="application/json")
        request.headers.update(
            {
                "X-Auth-Token": "nova:service",
                "X-Roles": roles,
                "OpenStack-API-Version": f"placement {version}",
            }
        )
        if body is not None:
            request.content_type = "application/json"
            request.body = (
                body if isinstance(body, bytes) else json.dumps(body).encode()
            )
        return request.get_response(self.application)

    def ok(self, method, path, body=None, **options):
        response = self.request(method, path, body, **options)
        assert response.status_code < 300, response.text
        return response.json if response.body else None

    def rows(self, statement):
        with self.engine.connect() as connection:
            return connection.exec_driver_sql(statement).all()

    def execute(self, statement):
        with self.engine.begin() as connection:
            connection.execute(statement)

    def dump(self):
        """Every row that a refused write must leave as it was."""
        names = ["allocations", "consumers", "resource_providers"]
        names += [name for name in tables.METADATA.tables if "locks" not in name]
        return {name: self.rows(f"SELECT * FROM {name}") for name in names}

    # Providers

    def provider(self, parent=None, **totals):
        id_ = new_id()
        body = {"uuid": id_, "name": id_, "parent_provider_uuid": parent}
        self.ok("POST", "/resource_providers", body)
        self.put_part(id_, "inventories", {k: {"total": n} for k, n in totals.items()})
        return id_

    def put_part(self, provider, part, value):
        path = f"/resource_providers/{provider}/{part}"
        self.ok("PUT", path, {**self.ok("GET", path), part: value})

    def set_total(self, provider, name, total):
        path = f"/resource_providers/{provider}/inventories/{name}"
        self.ok("PUT", path, {**self.ok("GET", path), "total": total})

    def share(self, storage, *nodes):
        self.put_part(storage, "traits", ["MISC_SHARES_VIA_AGGREGATE"])
        aggregate = new_id()
        for member in (storage, *nodes):
            self.put_part(member, "aggregates", [aggregate])

    # Allocations

    def part(self, consumer, project, amounts):
        found = self.rows(f"SELECT generation FROM consumers WHERE uuid = '{consumer}'")
        return {
            "allocations": {p: {"resources": size} for p, size in amounts.items()},
            "project_id": project,
            "user_id": "user",
            "consumer_generation": found[0][0] if found else None,
        }

    def put(self, consumer, project, amounts, holds=None, required=True, **key):
        body = self.part(consumer, project, amounts)
        if holds is not None:
            body[KEY] = {
                "holds": holds,
                "required": required,
                **msgspec.to_builtins(key),
            }
        return self.request("PUT", f"/allocations/{consumer}", body)

    def hand_over(self, giver, taker, project, amounts):
        body = {
            giver: self.part(giver, project, {}),
            taker: self.part(taker, project, amounts),
        }
        return self.request("POST", "/allocations", body)

    # The ledger

    def call(self, call):
        path = call.path()
        response = self.request("POST", path, msgspec.json.encode(call))
        assert response.status_code != 500, response.text
        return wire.decode(call, response.body)

    def write_claim(self, claim_id, project, **fields):
        return self.call(calls.WriteClaim(claim_id, project, CEILINGS, **fields))

    def book(self, project, *holds, **fields):
        """Book an entry for each of these amounts, on the first of its providers."""
        shapes = [
            shape({k: n for size in one.values() for k, n in size.items()}, project)
            for one in holds
        ]
        placed = [calls.Placed(i, next(iter(one)), one) for i, one in enumerate(holds)]
        id_ = new_id()
        fields = {"name": id_, "fingerprint": id_, "expires_in": 3600, **fields}
        return self.write_claim(
            id_, project, shapes=shapes, placed=placed, **fields
        ).claim

    def show(self, claim):
        return self.call(calls.ListClaims(id=claim.id, state=None))[0]

    def expire(self, claim_id):
        claims = tables.claims
        self.execute(
            claims.update().where(claims.c.uuid == claim_id).values(expires_at=LONG_AGO)
        )
