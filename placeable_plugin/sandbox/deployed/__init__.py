"""The backend that is laid out as operators lay out a cloud."""
