"""Checks, and records, what an allocation says of its node's hardware."""

from placeable_plugin.ledger.db import holds
from placeable_plugin.ledger.db.room import arrivals
from placeable_plugin.ledger.db.transaction import Transaction
from placeable_plugin.ledger.guard.allocation_write import AllocationWrite


class HardwareCheck:
    def __init__(
        self, txn: Transaction, write: AllocationWrite, chosen: holds.Stored | None
    ) -> None:
        """:param chosen: the hold that the write is about to take"""
        self._session, self._write = txn.session, write
        self._key = key = write.key.hardware if write.key else None
        #: For a server of its hold's own shape: when that hold was put on the node.
        self._promised = None
        if key and chosen and chosen.hold.id in key.within and not chosen.hold.flag:
            self._promised = chosen.generation

    def is_stale(self) -> bool:
        """Call before the write, with its providers locked."""
        key = self._key
        if not key or key.generation is None or self._promised is not None:
            return False
        judged, booking = {key.node: key.generation}, bool(key.brings)
        return bool(arrivals.stale(self._session, judged, booking=booking))

    def record(self, *, is_known: bool) -> None:
        """:param is_known: whether the server has had an allocation before"""
        for server, amounts in self._write.allocations.items():
            if self._key:
                arrivals.record(
                    self._session, server, self._key, amounts, self._promised
                )
            elif self._write.key and is_known:
                # It may have resized in place, to a flavor that needs no hardware.
                arrivals.forget(self._session, server, amounts.keys())
