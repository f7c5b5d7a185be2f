"""What the plugin uses of nova-api: its catalogue, its checks and its pipeline."""
