"""Ledgers that released code wrote, which every later release must take over.

``0001/`` was written by ``write_0001`` in the schema of migration 0001. Never edit it.
"""
