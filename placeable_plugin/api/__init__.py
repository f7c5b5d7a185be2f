"""The part that runs in nova-api."""
