"""Dry runs, bookings, drains and reports."""
