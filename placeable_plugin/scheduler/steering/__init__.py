"""Steers real creates and moves towards their holds, and away from held room."""
