"""A user's own function or SQL, run inside each vintage."""
