"""Failures that show only in the services' logs."""

import re

from tests.campaigns.load.findings import Rule

_ANSWERED = re.compile(r'"([A-Z]+ \S+)" status: (\d+)')
#: A line of the traceback that Nova logs as it answers 500.
_OUR_FRAME = re.compile(r'ERROR nova\.api\.openstack +File "\S*placeable_plugin/api/.*')


class Logs:
    """What is written after this is made."""

    def __init__(self, sandbox, findings):
        self._findings = findings
        self._starts = {
            service: {path: path.stat().st_size for path in sandbox.log_files(service)}
            for service in ("api", "placement")
        }

    def check_placement(self):
        """Nova hides most of Placement's failures, so look at every answer."""
        for name, text in self._read("placement"):
            for request, status in _ANSWERED.findall(text):
                failed = int(status) >= 500 and status != "507"
                self._findings.check(
                    Rule.ANSWER, not failed, f"{name}: {status} to {request}"
                )

    def check_api(self):
        """In an outage Nova has 500s of its own. None may be the plugin's."""
        for name, text in self._read("api"):
            frames = _OUR_FRAME.findall(text)
            self._findings.check(Rule.ANSWER, not frames, f"{name}: {frames[:3]}")

    def _read(self, service):
        for path, start in self._starts[service].items():
            yield path.stem, path.read_bytes()[start:].decode(errors="replace")
