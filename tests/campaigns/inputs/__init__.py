"""Bad, huge and generated input, and what a tenant can learn from the answers."""
