"""Excel and OpenDocument workbooks."""

from __future__ import annotations

import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from asknown.sources._grid import HEAD_ROWS, Row, find_header, label, named_header, under_header
from asknown.sources._sheet import Cells, Sheet, plain

_BLANK = frozenset({"", "#N/A"})
_NOTES = ("readme", "notes")


def read_workbook(data: bytes, sheet: Sheet) -> Iterator[Sheet]:
    pages = _pages(data, sheet)
    notes = [" ".join(map(label, row)) for name in pages if plain(name) in _NOTES for row in pages[name]]
    for name in _data_pages(pages, sheet):
        rows = pages[name]
        header = find_header(rows[:HEAD_ROWS], sheet)
        body = rows[header + 1 :]
        columns = [_to_cells(cells) for cells in (zip(*body, strict=True) if body else [()] * len(rows[0]))]
        yield under_header(
            replace(sheet, notes="\n".join([sheet.notes, *notes])),
            rows[: header + 1],
            columns,
            np.arange(len(body)) + header + 2,
        )


def _to_cells(cells: Sequence[Any]) -> Cells:
    """Numbers as numbers if all are; anything else as text, to be read like a CSV file's."""
    values = [None if type(cell) is str and cell in _BLANK else cell for cell in cells]
    if set(map(type, values)) <= {float, int, type(None)}:
        return pa.chunked_array([pa.array(values, pa.float64())])
    texts = [label(value) for value in values]
    if "#N/A" in texts:  # as an error cell, or among spaces
        return _to_cells([None if text in _BLANK else cell for text, cell in zip(texts, cells, strict=True)])
    return pa.chunked_array([pa.array(texts, pa.string())])


def _pages(data: bytes, sheet: Sheet) -> dict[str, list[Row]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        return {
            name: list(
                book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                    skip_empty_area=False, preserve_errors=True
                )
            )
            for name in book.sheet_names
        }
    except CalamineError as error:
        raise sheet.refuse(
            f"it is not a workbook ({error}). A failed download is often a web page; fetch it again."
        ) from error


def _data_pages(pages: dict[str, list[Row]], sheet: Sheet) -> list[str]:
    if (wanted := sheet.options.get("sheet")) is not None:
        if wanted not in pages:
            raise sheet.refuse(f"it has no sheet {wanted!r}. Choose from {list(pages)}.")
        return [wanted]
    filled = [name for name, rows in pages.items() if rows and plain(name) not in _NOTES]
    tables = [name for name in filled if named_header(pages[name][:HEAD_ROWS], sheet) is not None] or filled
    if not tables:
        raise sheet.refuse("it holds no table. Check the download.")
    # ALFRED continues a wide matrix on further sheets.
    if len(tables) > 1 and not all(plain(name).startswith("vintages_starting") for name in tables):
        raise sheet.refuse(
            f"the sheets {tables} each hold a table. Choose one: ak.sources.file(path, sheet={tables[0]!r})."
        )
    return tables
