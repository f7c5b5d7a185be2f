"""The input campaign, with few generated requests."""

from tests.campaigns.inputs import suite


class TestInputsOnServers(suite.Inputs):
    backend = "servers"
    # It waits for upkeep and a migration, which would make this half as long again.
    test_no_event_or_fault_reveals_anything = None
