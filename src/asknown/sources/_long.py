"""A long table: a row for each entity, period and release."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any, Unpack

from asknown._model.batch import Batch, Source
from asknown._storage.budget import mapper
from asknown.errors import InputError
from asknown.sources import _cells
from asknown.sources._dates import clock
from asknown.sources._numbers import as_text
from asknown.sources._options import Options
from asknown.sources._reader import reader
from asknown.sources._sheet import PERIOD_HEADERS, Cells, Sheet
from asknown.sources._split_periods import joined_periods, period_parts

_MOST_FAULTS = 12

Readings = dict[str, Callable[[], Cells]]
ReadColumn = Callable[[Sheet, str], Cells]


def table(source: Any, **options: Unpack[Options]) -> Source:
    """Reads a long table of your own, even if its columns look like a publisher's.

    Args:
        source: A path, a glob, a folder, a list of those, or a table.
        **options: How the cells are spelt, as for `file`.

    Examples:
        >>> import pandas as pd
        >>> import asknown as ak
        >>> rows = pd.DataFrame({"period": ["2024-01"], "issue": [7], "time_value": [1.5]})
        >>> store = ak.Store("example.store")
        >>> _ = store.ingest("bonds", ak.sources.table(rows), delay="5d")
        >>> store.describe("bonds").columns
        {'issue': 'integer', 'time_value': 'float'}
    """
    return reader(source, options, read, may_split=lambda _: True)


def read(sheet: Sheet) -> Batch:
    if not sheet.columns and sheet.path is not None:
        raise sheet.refuse("it holds no table. A JSON file must be a list of rows, or a publisher's reply.")
    clocks = {"observed_at": period_column(sheet), "released_at": sheet.find("released_at")}
    found = {name: column for name, column in clocks.items() if column is not None}
    readings: Readings = {name: partial(clock, sheet, column) for name, column in found.items()}
    if parts := [] if "observed_at" in found else period_parts(sheet, _taken(sheet)):
        readings["observed_at"] = partial(joined_periods, sheet, parts)
    readings |= _other_columns(sheet, (*found.values(), *parts), (), _cells.encoded_key)
    return sheet.batch(_read_all(sheet, readings))


def period_column(sheet: Sheet) -> str | None:
    """`observed_at`, or else a column such as `date` that the user has given no other part."""
    taken = _taken(sheet)
    columns = (sheet.find(name) for name in PERIOD_HEADERS)
    return next((c for c in columns if c is not None and sheet.our_name(c) not in taken), None)


def keys_and_values(
    sheet: Sheet, *, skip: Collection[str | None], keys: Collection[str] = (), key: ReadColumn = _cells.key
) -> dict[str, Cells]:
    """The columns not skipped. `keys` are the layout's own, and `key` reads each."""
    return _read_all(sheet, _other_columns(sheet, skip, keys, key))


def _taken(sheet: Sheet) -> set[str]:
    request = sheet.request
    return {*request.types, *(request.keys or ()), *request.rename.values(), "released_at"} - {"observed_at"}


def _other_columns(
    sheet: Sheet, skip: Collection[str | None], keys: Collection[str], key: ReadColumn
) -> Readings:
    readings: Readings = {}
    for column in sheet.columns:
        if column in skip:
            continue
        name = sheet.our_name(column)
        is_key, wanted = name in keys or name in (sheet.request.keys or ()), sheet.request.columns
        if not (is_key or wanted is None or name in wanted):
            continue
        if not name:
            raise sheet.refuse("its first column has no name. Name it.")
        if name in readings or name in ("observed_at", "released_at"):
            raise sheet.refuse(f"two columns would be named {name!r}. Rename {column!r} with rename=.")
        readings[name] = partial(key if is_key else _cells.values, sheet, column)
    return readings


def _read_all(sheet: Sheet, readings: Readings) -> dict[str, Cells]:
    """Every column is tried, so that one run tells of all that are bad."""

    def attempt(reading: Callable[[], Cells]) -> Cells | str:
        try:
            return reading()
        except InputError as error:
            return str(error)

    columns = dict(zip(readings, mapper(len(sheet.table))(attempt, readings.values()), strict=True))
    if faults := {name: fault for name, fault in columns.items() if isinstance(fault, str)}:
        lines = list(faults.values())[:_MOST_FAULTS]
        if len(faults) > _MOST_FAULTS:
            lines.append(f"And so on, in {len(faults) - _MOST_FAULTS:,} more columns.")
        if (
            1
            < len(values := [name for name in faults if name not in ("observed_at", "released_at")])
            <= _MOST_FAULTS
        ):
            lines.append(f"To read them all as text: ak.sources.file(path, {as_text(sheet, values)}).")
        raise InputError("\n".join(lines))
    return columns
