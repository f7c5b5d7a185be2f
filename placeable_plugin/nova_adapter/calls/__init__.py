"""Calls to the ledger and the schedulers, over Nova's own clients."""
