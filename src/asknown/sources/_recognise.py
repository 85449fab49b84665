"""Which layout a sheet has."""

from __future__ import annotations

from typing import Any, Unpack

from asknown._model.batch import Batch, Source
from asknown.sources import (
    _alfred,
    _epidata,
    _fred_csv,
    _fred_md,
    _hubverse,
    _long,
    _matrix,
    _scd2,
    _sdmx,
    _sec,
    _sec_quarters,
    _triangle,
)
from asknown.sources._options import Options, check_lag
from asknown.sources._reader import Layout, reader
from asknown.sources._sheet import Sheet

# The first to recognise a sheet reads it.
_LAYOUTS = (
    _alfred,
    _fred_md,
    _sec_quarters,
    _sec,
    _sdmx,
    _epidata,
    _hubverse,
    _scd2,
    _triangle,
    _matrix,
    _fred_csv,
)


def file(source: Any, *, lag_days: int | None = None, **options: Unpack[Options]) -> Source:
    """Any layout that `ingest` recognises, with options for how its cells are spelt.

    `lag_days` is as for `epidata` or, on any other file, `hubverse`.
    """
    if lag_days is None:
        return reader(source, options, lambda sheet: recognise(sheet)(sheet), may_split, must_join)
    check_lag(lag_days)

    def read(sheet: Sheet) -> Batch:
        return (_epidata.read if _epidata.recognises(sheet) else _hubverse.read)(sheet, lag_days=lag_days)

    return reader(source, options, read, must_join=must_join)


def as_source(source: Any) -> Source:
    return source if isinstance(source, Source) else file(source)


def recognise(sheet: Sheet) -> Layout:
    return next((layout.read for layout in _LAYOUTS if layout.recognises(sheet)), _long.read)


def must_join(sheet: Sheet) -> bool:
    return any(
        layout.must_join(sheet) and layout.recognises(sheet)
        for layout in (_alfred, _sec, _epidata, _hubverse)
    )


def may_split(sheet: Sheet) -> bool:
    return recognise(sheet) is _long.read or _alfred.may_split(sheet)
