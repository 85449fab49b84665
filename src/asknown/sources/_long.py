"""A long table: a row for each entity, period and release."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, Unpack

from asknown._model.batch import Batch, Source
from asknown.sources import _cells
from asknown.sources._dates import clock
from asknown.sources._options import Options
from asknown.sources._reader import reader
from asknown.sources._sheet import PERIOD_HEADERS, Cells, Sheet


def table(source: Any, **options: Unpack[Options]) -> Source:
    """A long table of your own, even if its columns look like a publisher's."""
    return reader(source, options, read, may_split=lambda _: True)


def read(sheet: Sheet) -> Batch:
    if not sheet.columns and sheet.path is not None:
        raise sheet.refuse("it holds no table. A JSON file must be a list of rows, or a publisher's reply.")
    clocks = {"observed_at": period_column(sheet), "released_at": sheet.find("released_at")}
    found = {name: column for name, column in clocks.items() if column is not None}
    columns = {name: clock(sheet, column) for name, column in found.items()}
    return sheet.batch(columns | keys_and_values(sheet, skip=found.values()))


def period_column(sheet: Sheet) -> str | None:
    """`observed_at`, or else a column such as `date` that the user has given no other part."""
    request = sheet.request
    taken = {*request.types, *(request.keys or ()), *request.rename.values(), "released_at"} - {"observed_at"}
    columns = (sheet.find(name) for name in PERIOD_HEADERS)
    return next((c for c in columns if c is not None and sheet.our_name(c) not in taken), None)


def keys_and_values(
    sheet: Sheet, *, skip: Collection[str | None], keys: Collection[str] = ()
) -> dict[str, Cells]:
    """The columns not skipped. `keys` are the layout's own."""
    columns: dict[str, Cells] = {}
    for column in sheet.columns:
        if column in skip:
            continue
        name = sheet.our_name(column)
        is_key, wanted = name in keys or name in (sheet.request.keys or ()), sheet.request.columns
        if not (is_key or wanted is None or name in wanted):
            continue
        if not name:
            raise sheet.refuse("its first column has no name. Name it.")
        if name in columns or name in ("observed_at", "released_at"):
            raise sheet.refuse(f"two columns would be named {name!r}. Rename {column!r} with rename=.")
        columns[name] = _cells.key(sheet, column) if is_key else _cells.values(sheet, column)
    return columns
