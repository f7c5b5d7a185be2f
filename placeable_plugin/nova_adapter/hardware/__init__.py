"""Nodes' NUMA cells and PCI devices, as Nova records them and fits servers to them."""
