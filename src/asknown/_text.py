"""Tables as CSV or JSON text, made a column at a time."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc

from asknown._storage.budget import in_order
from asknown.sources._csv import FORMULA
from asknown.sources._sheet import is_text

_ROWS = 2**16


def write_csv(table: pa.Table, target: Path | TextIO) -> None:
    """Text that a spreadsheet would run as a formula goes after an apostrophe."""
    if isinstance(target, Path):
        with target.open("w", encoding="utf-8", newline="") as file:
            return write_csv(table, file)
    nothing = '""' if table.num_columns == 1 else ""  # an empty line would be no row

    def lines(part: pa.Table) -> str:
        cells = (
            _each_text(column, _field) if is_text(column) else as_text(column) for column in part.columns
        )
        return _joined(pc.binary_join_element_wise(*(c.fill_null(nothing) for c in cells), ","), "\n") + "\n"

    target.write(",".join(map(_field, table.column_names)) + "\n")
    target.writelines(in_order(lines, _parts(table)))


def write_json(table: pa.Table, target: TextIO) -> None:
    """A list with an object for each row."""

    def objects(part: pa.Table) -> str:
        pieces = []
        for place, (name, column) in enumerate(zip(part.column_names, part.columns, strict=True)):
            pieces += [f"{', ' if place else '{'}{_quoted(name)}: ", _json_values(column).fill_null("null")]
        return _joined(pc.binary_join_element_wise(*pieces, "}", ""), ", ")

    target.write("[")
    target.writelines(
        ", " * bool(place) + text for place, text in enumerate(in_order(objects, _parts(table)))
    )
    target.write("]\n")


def as_text(cells: pa.Array) -> pa.Array:
    """Of numbers, booleans and times. NaN is a dot."""
    text = cells.cast(pa.string())
    if pa.types.is_timestamp(cells.type):
        return pc.replace_substring(pc.replace_substring(text, " ", "T"), ".000000", "")
    if pa.types.is_floating(cells.type):  # with a point, so that whole floats come back as floats
        is_whole = pc.ascii_is_decimal(pc.ascii_ltrim(text, "-"))
        return pc.if_else(
            pc.is_nan(cells), ".", pc.if_else(is_whole, pc.binary_join_element_wise(text, ".0", ""), text)
        )
    return text


def _json_values(cells: pa.ChunkedArray) -> pa.Array:
    if is_text(cells):
        return _each_text(cells, _quoted)
    text = as_text(cells)
    if pa.types.is_temporal(cells.type):
        return pc.binary_join_element_wise('"', text, '"', "")
    if pa.types.is_floating(cells.type):  # JSON has no infinity, but a number too large reads as one
        return pc.replace_substring(text, "inf", "1e999")
    return text


def _each_text(cells: pa.ChunkedArray, spell: Callable[[str], str]) -> pa.Array:
    encoded = cells.cast(pa.string()).combine_chunks().dictionary_encode()
    return pa.array(map(spell, encoded.dictionary.to_pylist()), pa.string()).take(encoded.indices)


def _field(text: str) -> str:
    text = re.sub(f"^{FORMULA}", r"'\1", text)
    return '"' + text.replace('"', '""') + '"' if re.search('[",\r\n]', text) else text


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _parts(table: pa.Table) -> Iterator[pa.Table]:
    return (table[start : start + _ROWS] for start in range(0, len(table), _ROWS))


def _joined(texts: pa.Array, separator: str) -> str:
    return separator.join(texts.to_pylist())
