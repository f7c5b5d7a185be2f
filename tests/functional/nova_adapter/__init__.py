"""The operator's own settings of Nova, and the copies of its logic."""
