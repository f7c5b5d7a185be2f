"""Stories that pass through every part."""
