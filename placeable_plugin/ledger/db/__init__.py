"""The ledger's tables and transactions, with one module for each kind of row."""
