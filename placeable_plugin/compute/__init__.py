"""What the API and the scheduler share: access to Nova, the ledger and each other."""
