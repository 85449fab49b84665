"""From rows as people save them to a sheet: past the title, without empty rows and columns."""

from __future__ import annotations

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
    widths = _widths(head)
    widest = max(widths, default=0)
    for index in sorted(range(len(head)), key=lambda index: -widths[index]):
        names = (cell for cell in head[index][:_HEAD_COLUMNS] if isinstance(cell, str))
        if 2 * widths[index] > widest and any(plain(name) in known for name in names):
            return index
    return None


def find_header(head: Sequence[Row], sheet: Sheet) -> int:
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
    names = [label(cell) for cell in head[-1]] + [""] * len(columns)
    trimmed = list((in_order if len(rows) > _THREADED_FROM else map)(_trimmed, columns))
    filled = np.zeros(len(rows), bool)
    for cells in trimmed:
        filled |= np.asarray(pc.is_valid(cells))
        if filled.all():
            break
    kept: list[tuple[str, Cells]] = []
    for index, cells in enumerate(trimmed):
        if not names[index] and (cells.null_count == len(cells) or (not kept and _counts_rows(cells))):
            continue
        if not names[index] and kept:
            row = rows[np.asarray(pc.is_valid(cells)).argmax()]
            raise sheet.refuse(f"row {row} has a value in column {index + 1}, which has no name. Name it.")
        kept.append((names[index], cells))
    title = "\n".join(" ".join(filter(None, map(label, row))) for row in head[:-1])
    table = pa.table([cells for _, cells in kept], names=[name for name, _ in kept])
    sheet = replace(sheet, table=table, rows=rows, typed=False, notes=f"{sheet.notes}\n{title}", memo={})
    return sheet if filled.all() else sheet.keep(filled)


def _trimmed(cells: Cells) -> Cells:
    # As signed bytes, all that is not ASCII lies below a space.
    if is_text(cells) and any((part <= ord(" ")).any() for part in text_bytes(cells)):
        return blank_out(pc.utf8_trim_whitespace(cells), [""])
    return cells


def _widths(head: Sequence[Row]) -> list[int]:
    return [
        sum(1 for cell in row[:_HEAD_COLUMNS] if not isinstance(cell, str) or cell.strip()) for row in head
    ]


def _counts_rows(cells: Cells) -> bool:
    """Whether this is the nameless row number that pandas and R write first."""
    labels = [label(cell) for cell in cells.drop_null()[:HEAD_ROWS].to_pylist()]
    return any(labels == [str(n) for n in range(first, first + len(labels))] for first in (0, 1))
