"""The typed, versioned calls between the API, the schedulers and the ledger."""
