"""The parts of the campaign, as tests."""

import time

from tests.campaigns.inputs import cap, extremes, generated, secrecy
from tests.campaigns.inputs.judge import Judge
from tests.campaigns.inputs.scene import Scene
from tests.functional import asking


class Inputs(asking.AskingTestCase):
    seed = 0
    #: Generated bodies for each route and mode. Other input is in proportion.
    examples = 3

    def report(self, name, tally):
        """Called with each part's figures as it ends."""

    def judged(self, name, part, *arguments):
        start = time.monotonic()
        scene = Scene(self)
        judge = Judge(scene)
        with cap.memory(self.sandbox, judge.tally):
            part(scene, judge, *arguments)
        judge.tally.seconds = time.monotonic() - start
        self.report(name, judge.tally)
        if judge.tally.faults:
            self.fail("\n".join(judge.tally.faults))
        self.assertTrue(judge.tally.exchanges)

    def test_requests_made_from_the_openapi_file(self):
        self.judged("OpenAPI", generated.from_openapi, self.seed, self.examples)

    def test_generated_hints(self):
        self.judged("Hints", generated.hints, self.seed, self.examples)

    def test_extremes_get_their_due_status(self):
        self.judged("Extremes", extremes.send_all)

    def test_a_guess_reveals_nothing(self):
        self.judged("Guesses", secrecy.guess)

    def test_no_event_or_fault_reveals_anything(self):
        self.judged("Events and faults", secrecy.live_through_everything)
