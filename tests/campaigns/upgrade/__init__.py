"""A rolling upgrade from an earlier release to this checkout."""
