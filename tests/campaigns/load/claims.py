"""Operations on claims, each checked against what the tenant has been told."""

import contextlib
import functools
import threading
import time
import uuid

from tests.campaigns.load.findings import Rule
from tests.campaigns.load.timing import at_once

HOUR = 3600
#: The share of bookings and changes that are sent twice at the same moment.
_TWINS = 0.04
#: The last is the shape of the claims that creates draw on.
SHAPES = (
    {"cpus": 1, "memory": 1024, "disk": 1},
    {"cpus": 1, "memory": 3072, "disk": 1, "spread": True},
    {"cpus": 3, "memory": 4096, "disk": 1},
    {"flavor": "cpus-4"},
    {"flavor": "cpus-2"},
)
STANDING = len(SHAPES) - 1


class Claim:
    """A claim as it was last acknowledged."""

    def __init__(self, tenant, *, standing=False):
        self.id = str(uuid.uuid4())
        self.tenant = tenant
        #: Never ended, and the only kind whose holds a create takes unasked.
        self.standing = standing
        #: By index into `SHAPES`.
        self.counts = {}
        self.holds = set()
        self.etag = None
        #: It expires between these two times.
        self.expiry = (0.0, 0.0)
        #: The holds that creates may count on, and how many of them have an owner.
        self.promised = self.spoken_for = 0
        self.lock = threading.Lock()

    def learn(self, answer, counts=None, lifetime=None):
        self.counts = counts or self.counts
        self.promised = sum(self.counts.values())
        self.holds = {hold["id"] for hold in answer.body["holds"]}
        self.etag = answer.etag
        if lifetime:
            self.expiry = answer.sent + lifetime, answer.received + lifetime


def _shapes(counts):
    return [SHAPES[kind] | {"count": count} for kind, count in counts.items()]


class Claims:
    def __init__(self, records, findings):
        self._records, self._findings = records, findings
        self._lock = threading.Lock()
        #: Those that no operation is using.
        self.idle = []

    def book(self, rng, tenant, *, standing=False):
        claim = Claim(tenant, standing=standing)
        kinds = rng.sample(range(len(SHAPES)), rng.choice((1, 1, 2)))
        counts = {STANDING: 3} if standing else {k: rng.randint(1, 2) for k in kinds}
        fields = {"id": claim.id, "name": claim.id, "shapes": _shapes(counts)}
        fields |= {"expires_in": HOUR, "match": "any" if standing else "explicit"}
        send = functools.partial(
            tenant.call, "POST", "/claims", {"claim": fields}, refusals=(409, 507)
        )
        answers = at_once([send] * (1 + (rng.random() < _TWINS)))
        won = [answer for answer in answers if answer.ok]
        self._findings.count("book", (won or answers)[0].outcome)
        check, booked = self._findings.check, self._records.events(claim.id, "booked")
        check(Rule.ONCE, len(booked) == bool(won), f"{claim.id}: {booked}, {answers}")
        for answer in won:
            claim.learn(answer, counts, HOUR)
            self._verify(claim)
        if won:
            self._give_back(claim)
        return claim

    def reshape(self, rng, claim):
        """Grow, shrink or swap shapes, at times in a race with a second change."""
        wanted = [self._other_counts(rng, claim)]
        if rng.random() < _TWINS:
            wanted.append(self._other_counts(rng, claim))
        with claim.lock:
            least = min(sum(counts.values()) for counts in wanted)
            if least < claim.spoken_for:
                wanted = [{STANDING: claim.spoken_for + 1}]
            else:
                claim.promised = min(claim.promised, least)
        answers = at_once(
            [
                functools.partial(self._put, claim, {"shapes": _shapes(counts)})
                for counts in wanted
            ]
        )
        won = [pair for pair in zip(answers, wanted, strict=True) if pair[0].ok]
        changes = [counts for _, counts in won if counts != claim.counts]
        self._findings.check(Rule.ONCE, len(changes) < 2, f"{claim.id}: {answers}")
        self._findings.count(
            "change: shapes", (won[0][0] if won else answers[0]).outcome
        )
        for answer, counts in won:
            if answer.body["state"] != "active":  # It expired as it was written.
                continue
            kept = sum(min(n, claim.counts.get(k, 0)) for k, n in counts.items())
            had = claim.holds
            claim.learn(answer, counts)
            self._findings.check(
                Rule.WHOLE,
                (len(had & claim.holds), len(claim.holds)) == (kept, claim.promised),
                f"{claim.id} had {had}, asked for {counts}, and has {claim.holds}",
            )
        if not won and any(answer.repeated for answer in answers):
            self._catch_up(claim)

    def renew(self, rng, claim, lifetime=HOUR, kind="change: renew"):
        answer = self._put(claim, {"expires_in": lifetime})
        self._findings.count(kind, answer.outcome)
        if answer.ok:
            claim.learn(answer, lifetime=lifetime)
        elif answer.repeated:
            ends = (*claim.expiry, answer.sent + lifetime, answer.received + lifetime)
            claim.expiry = min(ends), max(ends)
            self._catch_up(claim)

    def expire(self, rng, claim):
        """Other operations go on using the claim while it runs out."""
        self.renew(rng, claim, rng.choice((1, 1, 2)), "expire")

    def rebook(self, rng, claim):
        path = f"/claims/{claim.id}/rebook"
        answer = claim.tenant.call("POST", path, refusals=(409, 507))
        self._findings.count("change: rebook", answer.outcome)

    def release(self, rng, claim):
        answer = claim.tenant.call("DELETE", f"/claims/{claim.id}", refusals=(404,))
        self._findings.count("delete: claim", answer.outcome)
        gone = (answer.ok or answer.repeated) and not self._records.holds(claim.id)
        self._findings.check(Rule.WHOLE, gone, f"{claim.id} on delete: {answer}")
        claim.expiry, claim.holds = (0.0, 0.0), set()

    def mend_or_reshape(self, rng, claim):
        if any(hold.displaced for hold in self._records.holds(claim.id)):
            self.rebook(rng, claim)
        else:
            self.reshape(rng, claim)

    @contextlib.contextmanager
    def taken(self, rng, *, standing):
        """One active claim for an operation's sole use, or None."""
        while claim := self._take(rng, standing):
            if self._verify(claim):
                break
        yield claim
        if claim and claim.holds:
            self._give_back(claim)

    def verify_all(self):
        for claim in self.idle:
            self._verify(claim)

    def _take(self, rng, standing):
        with self._lock:
            choices = [claim for claim in self.idle if standing or not claim.standing]
            claim = rng.choice(choices) if choices else None
            if claim:
                self.idle.remove(claim)
            return claim

    def _give_back(self, claim):
        with self._lock:
            self.idle.append(claim)

    def _verify(self, claim):
        """Compare the ledger with the last answer. Returns whether it is active."""
        asked = time.monotonic()
        holds = {hold.id for hold in self._records.holds(claim.id)}
        if holds or time.monotonic() < claim.expiry[0]:
            detail = f"{claim.id} was given {claim.holds}, and has {holds}"
            self._findings.check(Rule.WHOLE, holds == claim.holds, detail)
        if asked > claim.expiry[1]:
            self._findings.check(Rule.EXPIRY, not holds, f"{claim.id} is still active")
        return bool(holds)

    def _put(self, claim, fields):
        answer = claim.tenant.call(
            "PUT",
            f"/claims/{claim.id}",
            {"claim": fields},
            etag=claim.etag,
            refusals=(409, 412, 507),
        )
        if answer.outcome == "claim_ended" and not answer.repeated:
            early = answer.received < claim.expiry[0]
            self._findings.check(Rule.WHOLE, not early, f"{claim.id} ended early")
        if answer.sent > claim.expiry[1]:
            self._findings.check(Rule.EXPIRY, not answer.ok, f"{claim.id} revived")
        return answer

    def _catch_up(self, claim):
        """Learn the outcome of a change whose answer was lost."""
        answer = claim.tenant.call("GET", f"/claims/{claim.id}")
        counts = {}
        for shape in answer.body["shapes"]:
            count = shape.pop("count")
            counts[SHAPES.index(shape)] = count
        claim.learn(answer, counts)

    @staticmethod
    def _other_counts(rng, claim):
        if claim.standing:
            return {STANDING: rng.choice(list({2, 3, 4} - {claim.counts[STANDING]}))}
        while True:
            kind = rng.choice([*claim.counts] * 3 + [rng.randrange(len(SHAPES))])
            counts = claim.counts | {kind: rng.randint(0, 3)}
            counts = {kind: count for kind, count in counts.items() if count}
            if 0 < len(counts) <= 2 and counts != claim.counts:
                return counts
