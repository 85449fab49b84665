"""From rows as people save them to a sheet: past the title, without empty rows and columns."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from asknown._storage.budget import in_order
from asknown._storage.columns import is_text
from asknown.sources._sheet import PERIOD_HEADERS, Cells, Sheet, blank_out, plain, text_bytes
from asknown.sources._stacked_headers import are_stacked, merged

_THREADED_FROM = 100_000
HEAD_ROWS = 100
_HEAD_COLUMNS = 100
_CLOCK_HEADERS = (*PERIOD_HEADERS, "released_at", "realtime_start", "sasdate", "as_of", "issue", "filed")

Row = Sequence[Any]


def label(cell: Any) -> str:
    """A cell as text, with dates in ISO form and whole numbers without a point."""
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, dt.datetime) and cell.tzinfo is None and cell.time() == dt.time():
        cell = cell.date()
    if isinstance(cell, dt.date):
        return cell.isoformat()
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None or cell is pd.NaT else str(cell).strip()


def named_header(head: Sequence[Row], sheet: Sheet) -> int | None:
    """The fullest row that names a clock, a key or a renamed column."""
    request = sheet.request
    known = {plain(name) for name in (*_CLOCK_HEADERS, *request.rename, *(request.keys or ()))}
    if (
        head
        and _widths(head[:1])[0] == min(max(map(len, head)), _HEAD_COLUMNS)
        and _names_any(head[0], known)
    ):
        return 0  # as in most files, and no other row can be fuller
    widths = _widths(head)
    widest = max(widths, default=0)
    for index in sorted(range(len(head)), key=lambda index: -widths[index]):
        if 2 * widths[index] > widest and _names_any(head[index], known):
            return index
    return None


def _names_any(row: Row, known: set[str]) -> bool:
    return any(isinstance(cell, str) and plain(cell) in known for cell in row[:_HEAD_COLUMNS])


def find_header(head: Sequence[Row], sheet: Sheet) -> int:
    """The header's row, or the lower of two."""
    first = _first_header(head, sheet)
    second = next((index for index in range(first + 1, len(head)) if _is_filled(head[index])), None)
    return second if second and _stacked([head[first], head[second]]) else first


def _is_filled(row: Row) -> bool:
    return any(map(label, row))


def _stacked(rows: Sequence[Row]) -> list[list[str]] | None:
    """The two rows as text, if they are one header."""
    if len(rows) == 2 and are_stacked(*(labels := [list(map(label, row)) for row in rows])):
        return labels
    return None


def _first_header(head: Sequence[Row], sheet: Sheet) -> int:
    if (named := named_header(head, sheet)) is not None:
        return named
    widths = _widths(head)
    if not any(widths):
        raise sheet.refuse("it is empty. Check the download.")
    # One short of the widest, since the corner of a matrix may be blank.
    enough = max(max(widths) - 1, min(max(widths), 2))
    return next(index for index, width in enumerate(widths) if width >= enough)


def under_header(sheet: Sheet, head: Sequence[Row], columns: Sequence[Cells], rows: np.ndarray) -> Sheet:
    """`head` ends with the header; `columns` and their row numbers are what lies below it."""
    stacked = _stacked(list(filter(_is_filled, head))[-2:])
    names = merged(stacked[0], stacked[1], sheet) if stacked else list(map(label, head[-1]))
    names += [""] * len(columns)
    trimmed = list((in_order if len(rows) > _THREADED_FROM else map)(_trimmed, columns))
    filled = np.zeros(len(rows), bool)
    for cells in trimmed:
        filled |= np.asarray(pc.is_valid(cells))
        if filled.all():
            break
    kept: list[tuple[str, Cells]] = []
    for index, cells in enumerate(trimmed):
        if not names[index] and cells.null_count == len(cells):
            continue
        if not kept and _is_nameless(names[index], sheet) and _counts_rows(cells):
            continue
        if not names[index] and kept:
            row = rows[np.asarray(pc.is_valid(cells)).argmax()]
            raise sheet.refuse(f"row {row} has a value in column {index + 1}, which has no name. Name it.")
        kept.append((names[index], cells))
    title = "\n".join(" ".join(filter(None, map(label, row))) for row in head[:-1])
    table = pa.table([cells for _, cells in kept], names=[name for name, _ in kept])
    sheet = replace(sheet, table=table, rows=rows, typed=False, notes=f"{sheet.notes}\n{title}", memo={})
    filled &= ~_repeats_header(table)
    return sheet if filled.all() else sheet.keep(filled)


def _repeats_header(table: pa.Table) -> np.ndarray:
    """Files that were appended to one another have a header each."""
    repeats = np.full(len(table), table.num_columns > 1)
    for name, cells in zip(table.column_names, table.columns, strict=True):
        if not repeats.any():
            break
        repeats &= is_text(cells) and np.asarray(pc.equal(cells, name).fill_null(False))
    return repeats


def _is_nameless(name: str, sheet: Sheet) -> bool:
    """pandas and R's readr make up these names when they read a file that has row numbers."""
    request = sheet.request
    is_used = name in (
        *request.types,
        *request.rename,
        *(request.keys or ()),
        *(request.columns or ()),
        *request.drop,
    )
    return not name or (name in ("Unnamed: 0", "...1") and not is_used)


def _trimmed(cells: Cells) -> Cells:
    # As signed bytes, all that is not ASCII lies below a space.
    if is_text(cells) and any((part <= ord(" ")).any() for part in text_bytes(cells)):
        return blank_out(pc.utf8_trim_whitespace(cells), [""])
    return cells


def _widths(head: Sequence[Row]) -> list[int]:
    return [
        len([cell for cell in row[:_HEAD_COLUMNS] if type(cell) is not str or cell.strip()]) for row in head
    ]


def _counts_rows(cells: Cells) -> bool:
    """Whether this is the nameless row number that pandas and R write first."""
    labels = [label(cell) for cell in cells.drop_null()[:HEAD_ROWS].to_pylist()]
    return any(labels == [str(n) for n in range(first, first + len(labels))] for first in (0, 1))
