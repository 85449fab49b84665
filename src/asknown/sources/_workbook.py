"""Excel and OpenDocument workbooks."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
lazy from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from asknown.sources._grid import HEAD_ROWS, Row, find_header, label, named_header, under_header
from asknown.sources._sheet import Cells, Sheet, plain

_BLANK = frozenset({"", "#N/A"})
_NOTES = ("readme", "notes")


Page = dict[int, Row]
"""The rows that hold anything, by their numbers."""


def read_workbook(data: bytes, sheet: Sheet) -> Iterator[Sheet]:
    pages = _pages(data, sheet)
    notes = [
        " ".join(map(label, row)) for name in pages if plain(name) in _NOTES for row in pages[name].values()
    ]
    for name in _data_pages(pages, sheet):
        rows = list(pages[name].values())
        below = find_header(rows[:HEAD_ROWS], sheet) + 1
        columns = zip(*rows[below:], strict=True) if rows[below:] else [()] * len(rows[0])
        yield under_header(
            replace(sheet, notes="\n".join([sheet.notes, *notes])),
            rows[:below],
            list(map(_to_cells, columns)),
            np.array(list(pages[name])[below:], int),
        )


def _to_cells(cells: Sequence[Any]) -> Cells:
    """Numbers as numbers if all are; anything else as text, to be read like a CSV file's."""
    values = [None if type(cell) is str and cell in _BLANK else cell for cell in cells]
    if set(map(type, values)) <= {float, int, type(None)}:
        return pa.chunked_array([pa.array(values, pa.float64())])
    texts = [label(value) for value in values]
    if "#N/A" in texts:  # as an error cell, or among spaces
        return _to_cells([None if text in _BLANK else cell for text, cell in zip(texts, cells, strict=True)])
    return pa.chunked_array([pa.array([text or None for text in texts], pa.string())])


def _pages(data: bytes, sheet: Sheet) -> dict[str, Page]:

    wanted, pages = sheet.options.get("sheet"), {}
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if wanted not in (None, *book.sheet_names):
            raise sheet.refuse(f"it has no sheet {wanted!r}. Choose from {book.sheet_names}.")
        for name in book.sheet_names:
            if wanted in (None, name) or plain(name) in _NOTES:
                pages[name] = _page(book.get_sheet_by_name(name, load_merged_cells=False))
    except CalamineError as error:
        raise sheet.refuse(
            f"it is not a workbook ({error}). A failed download is often a web page; fetch it again."
        ) from error
    return pages


def _page(grid: CalamineSheet) -> Page:
    margin = [""] * (grid.start or (0, 0))[1]
    rows: Iterator[Row] = grid.iter_rows(preserve_errors=True)
    return {number: [*margin, *row] for number, row in enumerate(rows, 1) if row.count("") < len(row)}


def _data_pages(pages: dict[str, Page], sheet: Sheet) -> list[str]:
    if (wanted := sheet.options.get("sheet")) is not None:
        return [wanted]
    heads = {name: list(islice(page.values(), HEAD_ROWS)) for name, page in pages.items()}
    filled = [name for name, head in heads.items() if head and plain(name) not in _NOTES]
    tables = [name for name in filled if named_header(heads[name], sheet) is not None]
    # A sheet of one column is a page of remarks.
    tables = tables or [name for name in filled if len(heads[name][0]) > 1] or filled
    if not tables:
        raise sheet.refuse("it holds no table. Check the download.")
    # ALFRED continues a wide matrix on further sheets.
    if len(tables) > 1 and not all(plain(name).startswith("vintages_starting") for name in tables):
        raise sheet.refuse(
            f"the sheets {tables} each hold a table. Choose one: ak.sources.file(path, sheet={tables[0]!r})."
        )
    return tables
