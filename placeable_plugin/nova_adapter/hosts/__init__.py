"""Compute nodes and their host states, as a scheduler worker reads and keeps them."""
