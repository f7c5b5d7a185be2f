"""Real creates and moves."""
