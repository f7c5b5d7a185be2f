"""The rules that a run must keep, and what it found."""

import collections
import enum
import threading
import time


class Rule(enum.Enum):
    ROOM = "no provider is oversold"
    HELD_CREATE = "a create that had a hold gets it"
    WHOLE = "no hold is lost or doubled"
    ONCE = "a repeated request takes effect once"
    EXPIRY = "an expired claim stays ended"
    ANSWER = "nothing answers 500, or out of contract"
    OUTAGE = 'no outage is reported as "does not fit"'
    RETURNED = "a hold comes back when its server goes"
    AUDIT = "placeable-manage audit is clean"
    SETTLES = "every operation comes to an end"


class Findings:
    def __init__(self, say=print):
        self.checked = collections.Counter()
        #: For each kind of operation, how often it had each outcome.
        self.outcomes = collections.defaultdict(collections.Counter)
        self.broken = []
        self._say = say
        self._began = time.monotonic()
        self._lock = threading.Lock()

    def say(self, text):
        self._say(f"[{time.monotonic() - self._began:4.0f} s] {text}")

    def check(self, rule, holds, detail):
        with self._lock:
            self.checked[rule] += 1
            if not holds and (rule, detail) not in self.broken:
                self.broken.append((rule, detail))
                self.say(f"BROKEN: {rule.value}: {detail}")
        return bool(holds)

    def count(self, kind, outcome):
        with self._lock:
            self.outcomes[kind][str(outcome)] += 1

    def report(self, own_rules=()):
        """Print the totals, and return an exit status.

        :param own_rules: a campaign's own, which are listed even if never checked
        """
        self._report_on(own_rules)
        for kind, outcomes in sorted(self.outcomes.items()):
            parts = ", ".join(f"{name}: {n:,}" for name, n in outcomes.most_common())
            self._say(f"{outcomes.total():8,} {kind} ({parts})")
        self._report_on(filter(self.checked.get, Rule))
        self.say("FAILED" if self.broken else "passed")
        return int(bool(self.broken))

    def _report_on(self, rules):
        broken = collections.Counter(rule for rule, _ in self.broken)
        for rule in rules:
            self._say(
                f"{self.checked[rule]:8,} checks, {broken[rule]} broken: {rule.value}"
            )
