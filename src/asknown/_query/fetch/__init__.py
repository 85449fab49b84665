"""Reads stored rows, and finds the ones that each reader may see."""
