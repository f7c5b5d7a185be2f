"""Times Placeable beside stock Nova, on two clouds with the same nodes."""
