"""The values that every part shares: shapes, claims, providers, room and refusals."""
