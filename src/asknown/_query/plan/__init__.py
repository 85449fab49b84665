"""Orders the rows that were asked about, and divides them into tasks."""
