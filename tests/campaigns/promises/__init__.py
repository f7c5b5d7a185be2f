"""Shows that an available hold can be used, on scarce and contested hardware."""
