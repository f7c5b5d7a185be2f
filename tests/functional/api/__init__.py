"""Routes, their validation and their errors."""
