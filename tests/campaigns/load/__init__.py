"""The workload and the checks that the race and crash campaigns share."""
