"""All that imports Nova. It hands typed values to the rest of the plugin."""
