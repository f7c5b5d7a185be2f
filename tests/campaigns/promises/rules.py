"""The rules that holds must keep, beside those of every campaign."""

import enum


class Promise(enum.Enum):
    USABLE = "a create of an available hold's shape becomes ACTIVE in a hold"
    UNSPOILT = "no hold is flagged, moved or displaced for lack of room"
    ELIGIBLE = "a hold on a node that suits it is not flagged as ineligible"
    QUIET = "the plugin logs no error"
    ENOUGH = "the run makes as many checking creates as were asked for"
