"""What became of one test."""

import msgspec


class Outcome(msgspec.Struct):
    test: str
    #: As testtools has it: success, fail, skip, xfail or uxsuccess.
    status: str
    #: Why it failed.
    trouble: str = ""
    #: How much work of each kind went through the plugin.
    seen: dict[str, int] = {}
    #: Each time that work went round the plugin, or the plugin logged a fault.
    lapses: list[str] = []

    @property
    def succeeded(self):
        return self.status == "success" and not self.lapses
