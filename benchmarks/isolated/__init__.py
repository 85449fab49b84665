"""Peers that run in environments of their own, made from the requirement files here."""
