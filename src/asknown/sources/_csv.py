"""Delimited text. Every cell is read as text, and typed later by rules that never guess."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from asknown._text import FORMULA
from asknown.sources._grid import HEAD_ROWS, find_header, named_header, under_header
from asknown.sources._sheet import Cells, Sheet

_DELIMITERS = ",\t;|"
_BLOCK_BYTES = 8 << 20
# Small blocks stay in the processor's cache, and share even a small file among the cores.
_BLOCK_BYTES_A_COLUMN = 128 << 10


def read_csv(data: bytes, sheet: Sheet) -> Sheet:
    encoding = sheet.options.get("encoding", "utf-8")
    try:
        return _read(data, encoding, sheet)
    except (UnicodeError, LookupError, csv.Error, pa.ArrowInvalid) as error:
        raise sheet.refuse(
            f"it is not delimited text in {encoding} ({error}). "
            'Save it as CSV in UTF-8, or give its encoding: ak.sources.file(path, encoding="cp1252").'
        ) from error


def _read(data: bytes, encoding: str, sheet: Sheet) -> Sheet:
    lines = list(islice(io.TextIOWrapper(io.BytesIO(data), encoding), HEAD_ROWS))
    lines[:1] = [line.removeprefix("\ufeff") for line in lines[:1]]
    if "".join(lines[:5]).lstrip().lower().startswith(("<!doctype", "<html", "<?xml")):
        raise sheet.refuse("it is a web page or XML, not a table. Check the address it was downloaded from.")
    seen = [mark for mark in _DELIMITERS if any(mark in line for line in lines)] or [","]
    heads = {mark: list(_split(lines, mark)) for mark in seen}
    delimiter = seen[0] if len(seen) == 1 else max(heads, key=lambda mark: _fit(heads[mark], sheet))
    sheet, head = replace(sheet, delimiter=delimiter), heads[delimiter]

    header = find_header(head, sheet)
    named = max(index + 1 for index, cell in enumerate(head[header]) if cell.strip())
    width = max(named, _usual_width(head[header + 1 :])[0])
    above = _split(lines, delimiter)
    list(islice(above, header + 1))
    if len(head) > header + 1:
        columns, rows = _body(data, encoding, sheet, above.line_num, width)
    else:
        columns, rows = [pa.chunked_array([], pa.string())] * width, np.arange(0)
    names = [re.sub(f"^'{FORMULA}", r"\1", name) for name in head[header]]
    return under_header(sheet, [*head[:header], names], columns, rows)


def _split(lines: list[str], delimiter: str) -> Any:
    csv.field_size_limit(
        max([csv.field_size_limit(), *map(len, lines)])
    )  # By default a long text is refused.
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _body(data: bytes, encoding: str, sheet: Sheet, skip: int, width: int) -> tuple[list[Cells], np.ndarray]:
    """The columns below the header, and their rows' numbers."""
    ragged: list[pa.csv.InvalidRow] = []

    def set_aside(row: pa.csv.InvalidRow) -> str:
        ragged.append(row)
        return "skip"

    names = [str(index) for index in range(width)]
    has_quotes = b'"' in data

    def read(on_ragged: Callable[[pa.csv.InvalidRow], str] | None) -> list[Cells]:
        return pa.csv.read_csv(
            pa.BufferReader(data),
            pa.csv.ReadOptions(
                column_names=names,
                skip_rows=skip,
                encoding=encoding,
                block_size=_BLOCK_BYTES if on_ragged else min(width * _BLOCK_BYTES_A_COLUMN, _BLOCK_BYTES),
                use_threads=not on_ragged,
            ),
            pa.csv.ParseOptions(
                delimiter=sheet.delimiter,
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged,
            ),
            pa.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
            ),
        ).columns

    try:
        columns = read(None)
    except (
        pa.ArrowInvalid
    ):  # again, with blocks that hold a long row, and on one thread to number ragged rows
        columns = read(set_aside)
    rows = np.arange(skip + 1, skip + 1 + len(columns[0]) + len(ragged))
    rows = np.delete(rows, [row.number - skip - 1 for row in ragged])
    if uneven := [row for row in ragged if row.text.replace(sheet.delimiter, "").strip()]:
        columns, rows = _with_padded(columns, rows, uneven, sheet)
    if (
        len(rows)
        and "\n" in (columns[-1][-1].as_py() or "")
        and not data[-80:].rstrip(b"\r\n\0 ").endswith(b'"')
    ):
        raise sheet.refuse(f"a quote opens in row {rows[-1]} and never closes. Close or remove it.")
    # Arrow takes a quote after a space for text.
    if has_quotes and f'{sheet.delimiter} "'.encode() in data:
        columns = [pc.replace_substring_regex(cells, '^ +"([^"]*)" *$', r"\1") for cells in columns]
    return columns, rows


def _with_padded(
    columns: list[Cells], rows: np.ndarray, uneven: list[pa.csv.InvalidRow], sheet: Sheet
) -> tuple[list[Cells], np.ndarray]:
    """Only the user can say that a short row lacks its last cells, and not others."""
    width = len(columns)
    long = [row for row in uneven if row.actual_columns > width]
    if long or sheet.options.get("short_rows") != "pad":
        row = (long or uneven)[0]
        count = f" There are {len(uneven):,} such rows." * (len(uneven) > 1)
        remedy = (
            "Put quotes around a cell that holds the delimiter, or remove that row."
            if long
            else "Complete or remove that row. If it lacks only its last cells, and the file was not cut off, "
            'say so: ak.sources.file(path, short_rows="pad").'
        )
        raise sheet.refuse(
            f"row {row.number} is {row.actual_columns} wide where the others have {width} cells: "
            f"{row.text[:80]!r}.{count} {remedy}"
        )
    padded = [
        (cells + [""] * width)[:width]
        for cells in _split([row.text for row in uneven], sheet.delimiter or ",")
    ]
    rows = np.concatenate([rows, [row.number for row in uneven]])
    order = np.argsort(rows)
    added = (pa.array([cell or None for cell in cells], pa.string()) for cells in zip(*padded, strict=True))
    return [pa.chunked_array([*a.chunks, b]).take(order) for a, b in zip(columns, added, strict=True)], rows[
        order
    ]


def _fit(head: list[list[str]], sheet: Sheet) -> tuple[bool, bool, float, int]:
    """How much like a table the first rows look when split this way."""
    width, share = _usual_width(head)
    return width > 1, named_header(head, sheet) is not None, share, width


def _usual_width(rows: list[list[str]]) -> tuple[int, float]:
    widths = Counter(len(row) for row in reversed(rows) if "".join(row).strip())
    width, count = widths.most_common(1)[0] if widths else (0, 0)
    return width, count / max(widths.total(), 1)
