"""Which layout a sheet has."""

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
    r"""Reads any layout that `ingest` recognises, with options for how its cells are spelt.

    Args:
        source: A path, a glob, a folder, a list of those, or a table.
        lag_days: As for `epidata`, `scd2` or `triangle` on their files, and as for `hubverse` on any other.
        **options: Every reader of files takes these. `date_format` is a `strptime` format for dates that are
            not ISO. `decimal` is `"."` or `","`. `missing` lists more spellings of no value. `types` maps a
            column to `"float"`, `"integer"`, `"boolean"`, `"text"`, `"date"` or `"timestamp"`. `sheet` names
            a workbook's sheet, and `encoding` that of a text file. `short_rows="pad"` accepts rows that end
            early.

    Examples:
        >>> from pathlib import Path
        >>> import asknown as ak
        >>> _ = Path("prices.csv").write_text("date;price\n01.01.24;1,5\n01.02.24;n.d.\n01.03.24;2\n")
        >>> store = ak.Store("example.store")
        >>> prices = ak.sources.file("prices.csv", date_format="%d.%m.%y", missing=["n.d."])
        >>> _ = store.ingest("prices", prices, delay="10d")
        >>> store.as_of("2024-04-10").read("prices")["price"].tolist()
        [1.5, 2.0]
    """
    if lag_days is None:
        return reader(source, options, _read, may_split, must_join)
    check_lag(lag_days)

    def read(sheet: Sheet) -> Batch:
        layouts = (_epidata, _hubverse, _scd2, _triangle)
        layout = next((layout.read for layout in layouts if layout.recognises(sheet)), _hubverse.read)
        return layout(sheet, lag_days=lag_days)

    return reader(source, options, read, must_join=must_join)


def _read(sheet: Sheet) -> Batch:
    return _scd2.with_advice(recognise(sheet)(sheet), sheet)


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
