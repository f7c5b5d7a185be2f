"""The rules that an upgrade must keep, beside those of every campaign."""

import enum


class UpgradeRule(enum.Enum):
    CODE = "each process runs the release that it should"
    SCHEMA = "the ledger has the schema of the release that last synced it"
    CREATE = "every ordinary create works"
    DELETE = "every delete frees its server's room"
    HELD = "nobody else gets held room"
    KEPT = "the stored claims and holds are as they were"
    CALL = "a call is answered correctly, or in mid-upgrade with a transient 503"
    STATUS = "placeable-status upgrade check passes"
