"""The ledger and the guard inside a real Placement, with no Nova."""
