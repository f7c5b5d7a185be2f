"""Placing members: the choice of a hold and of room, the walk, and the exact search."""
