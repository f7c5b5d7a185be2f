"""Replays a real workload at high load, with and without booking ahead."""
