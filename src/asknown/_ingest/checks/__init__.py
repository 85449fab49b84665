"""Refusals of batches that are well formed, but would give a leak or a silent loss."""
