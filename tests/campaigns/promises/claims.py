"""The projects' operations on claims."""

import dataclasses
import uuid

from tests.campaigns.load.tenant import Tenant
from tests.campaigns.promises import hardware
from tests.campaigns.promises.pool import Pool

_DOES_NOT_FIT = (507,)


@dataclasses.dataclass(eq=False)
class Claim:
    id: str
    tenant: Tenant
    shapes: list[dict]


class Claims:
    def __init__(self, findings, tenants):
        self._findings, self._tenants = findings, tenants
        self.pool = Pool()

    def book(self, rng):
        tenant = rng.choice(self._tenants)
        shapes = [_shape(rng) for _ in range(rng.choice((1, 1, 2)))]
        body = {"name": uuid.uuid4().hex, "shapes": shapes, "expires_in": 86400}
        answer = tenant.call("POST", "/claims", {"claim": body}, refusals=_DOES_NOT_FIT)
        self._count("booking", answer)
        if answer.ok:
            self.pool.put(Claim(answer.body["id"], tenant, shapes))

    def grow(self, rng):
        if claim := self.pool.take(rng):
            shapes = [*claim.shapes, _shape(rng)]
            path, body = f"/claims/{claim.id}", {"claim": {"shapes": shapes}}
            answer = claim.tenant.call("PUT", path, body, refusals=_DOES_NOT_FIT)
            self._count("growth", answer)
            if answer.ok:
                claim.shapes = shapes
            self.pool.put(claim)

    def rebook(self, rng, claim_id):
        if claim := self.pool.take(rng, lambda claim: claim.id == claim_id):
            path = f"/claims/{claim.id}/rebook"
            answer = claim.tenant.call("POST", path, refusals=_DOES_NOT_FIT)
            self._count("re-booking", answer)
            self.pool.put(claim)

    def release(self, rng):
        if claim := self.pool.take(rng):
            answer = claim.tenant.call("DELETE", f"/claims/{claim.id}")
            self._findings.count("claim deleted", answer.outcome)

    def _count(self, kind, answer):
        self._findings.count(kind, "granted" if answer.ok else "refused")


def _shape(rng):
    shape = {
        "flavor": hardware.random_flavor(rng).name,
        "count": rng.choice((1, 1, 2, 3)),
    }
    if rng.random() < 0.2:
        shape["availability_zone"] = rng.choice(hardware.ZONES)
    return shape
