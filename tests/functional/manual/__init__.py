"""The manual's examples and steps."""
