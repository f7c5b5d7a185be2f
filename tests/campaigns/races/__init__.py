"""Mixed operations from many projects at once, on a nearly full cloud."""
