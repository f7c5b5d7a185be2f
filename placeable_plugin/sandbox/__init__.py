"""A real cloud on loopback, for the demo, the tests and the benchmarks.

The modules here run in the caller's process and import no OpenStack service.
Those in ``services`` run inside the cloud's own processes.
"""
