"""The periodic pass that expires claims and moves holds off nodes out of service."""
