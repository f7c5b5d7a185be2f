"""Runs Nova's and Placement's own tests with the plugin loaded."""
