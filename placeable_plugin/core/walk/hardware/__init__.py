"""Proves that a node's holds keep the hardware that Placement does not count."""
