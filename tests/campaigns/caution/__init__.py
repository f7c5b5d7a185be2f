"""Compares the proof for hardware holds with an exhaustive search of every order."""
