"""Tempest on the deployed backend, with and without the plugin."""
