"""Readers for publishers' files and services. Each gives a source for `Store.ingest`."""

from asknown.sources._nber import nber

__all__ = ["nber"]
