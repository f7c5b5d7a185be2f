"""The check on every allocation write that keeps held room held."""
