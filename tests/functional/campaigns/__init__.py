"""Short runs of the campaigns."""
