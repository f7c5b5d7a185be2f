"""The ledger's routes. Each handler answers one call of the protocol."""
