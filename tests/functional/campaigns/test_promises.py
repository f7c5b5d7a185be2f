"""A short, seeded run of the campaign that uses every available hold."""

from testtools import content

from tests.campaigns.load.findings import Findings
from tests.campaigns.promises import hardware
from tests.campaigns.promises.rounds import Rounds
from tests.functional import base, plugin


class TestPromises(plugin.PluginTestCase):
    options = (*plugin.PluginTestCase.options, base.NUMA_AND_PCI)

    def test_every_available_hold_can_be_used_on_contested_hardware(self):
        said = []
        self.addDetail("campaign", content.Content(content.UTF8_TEXT, lambda: said))
        findings = Findings(lambda text: said.append(f"{text}\n".encode()))
        nodes = self.nodes(*hardware.NODES[:3])

        Rounds(self.sandbox, findings, nodes, seed=0).run(creates=20)

        self.assertEqual([], findings.broken)
        # A run in which everything fits, or no hardware is held, shows nothing.
        self.assertEqual({"granted", "refused"}, set(findings.outcomes["booking"]))
        self.assertIn("pinned CPUs", findings.outcomes["needs of checking creates"])
