"""The passes of upkeep."""
