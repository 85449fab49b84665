"""Delimited text. Every cell is read as text, and typed later by rules that never guess."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from asknown.sources._grid import HEAD_ROWS, find_header, named_header, under_header
from asknown.sources._sheet import Sheet

# Text that a spreadsheet would run as a formula. An export writes it after an apostrophe.
FORMULA = r"('*[-=+@\t\r])"

_DELIMITERS = ",\t;|"
_BLOCK_BYTES = 8 << 20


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
    heads = {mark: list(csv.reader(lines, delimiter=mark)) for mark in _DELIMITERS if mark in "".join(lines)}
    delimiter = max(heads, key=lambda mark: _fit(heads[mark], sheet), default=",")
    head = heads.get(delimiter) or list(csv.reader(lines))
    header = find_header(head, sheet)
    named = max(index + 1 for index, cell in enumerate(head[header]) if cell.strip())
    names = [str(index) for index in range(max(named, _usual_width(head[header + 1 :])[0]))]

    reader = csv.reader(lines, delimiter=delimiter)
    list(islice(reader, header + 1))
    ragged: list[pa.csv.InvalidRow] = []
    table = (
        pa.csv.read_csv(
            pa.BufferReader(data),
            pa.csv.ReadOptions(
                column_names=names,
                skip_rows=reader.line_num,
                encoding=encoding,
                block_size=_BLOCK_BYTES,
                use_threads=False,  # or a ragged row has no number
            ),
            pa.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=lambda row: ragged.append(row) or "skip",  # type: ignore[func-returns-value]
            ),
            pa.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
            ),
        )
        if len(head) > header + 1
        else pa.table({name: pa.array([], pa.string()) for name in names})
    )
    for row in ragged:
        if row.text.replace(delimiter, "").strip():
            raise sheet.refuse(
                f"row {row.number} is {row.actual_columns} wide where the others have {len(names)} cells: "
                f"{row.text[:80]!r}. Complete or remove that row."
            )
    rows = np.arange(len(table) + len(ragged)) + reader.line_num + 1
    rows = np.delete(rows, [row.number - reader.line_num - 1 for row in ragged])
    head[header] = [re.sub(f"^'{FORMULA}", r"\1", name) for name in head[header]]
    return under_header(replace(sheet, delimiter=delimiter), head[: header + 1], table.columns, rows)


def _fit(head: list[list[str]], sheet: Sheet) -> tuple[bool, bool, float, int]:
    """How much like a table the first rows look when split this way."""
    width, share = _usual_width(head)
    return width > 1, named_header(head, sheet) is not None, share, width


def _usual_width(rows: list[list[str]]) -> tuple[int, float]:
    widths = Counter(len(row) for row in reversed(rows) if any(cell.strip() for cell in row))
    width, count = widths.most_common(1)[0] if widths else (0, 0)
    return width, count / max(widths.total(), 1)
