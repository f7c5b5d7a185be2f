"""The part that runs in nova-scheduler."""
