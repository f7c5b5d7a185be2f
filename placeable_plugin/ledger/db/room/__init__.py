"""Reads that join Placement's tables to the ledger's, to find the room on providers."""
