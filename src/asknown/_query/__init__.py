"""Answers queries. Each passes through `bind`, `plan`, `fetch`, `evaluate` and `deliver`, in that order."""
