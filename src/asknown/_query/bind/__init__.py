"""Checks expressions against the datasets that they name, before anything is read."""
