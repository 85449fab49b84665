"""Computes series and terms from the rows that were fetched."""
