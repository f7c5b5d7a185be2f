"""The scheduler's part of the operators' reports."""
