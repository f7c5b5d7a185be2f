"""Breaks ``core`` and the guard in small ways, to see whether the tests notice."""
