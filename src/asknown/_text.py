"""Tables as CSV or JSON text, made a column at a time."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from asknown._storage.budget import in_order
from asknown._storage.columns import is_text, whole

Write = Callable[[str], object]

# Text that a spreadsheet would run as a formula. It is written after an apostrophe, which readers drop.
FORMULA = r"('*[-=+@\t\r])"
_ROWS = 2**16


def write_csv(table: pa.Table, write: Write) -> None:
    """Text that a spreadsheet would run as a formula goes after an apostrophe."""
    nothing = '""' if table.num_columns == 1 else ""  # an empty line would be no row

    def lines(part: pa.Table) -> str:
        cells = (_csv_values(whole(column)).fill_null(nothing) for column in part.columns)
        return _joined(pc.binary_join_element_wise(*cells, ","), "\n") + "\n"

    write(",".join(map(_field, table.column_names)) + "\n")
    for text in in_order(lines, _parts(table)):
        write(text)


def write_json(table: pa.Table, write: Write) -> None:
    """A list with an object for each row."""

    def objects(part: pa.Table) -> str:
        pieces = []
        for place, (name, column) in enumerate(zip(part.column_names, part.columns, strict=True)):
            pieces += [
                f"{', ' if place else '{'}{_quoted(name)}: ",
                _json_values(whole(column)).fill_null("null"),
            ]
        return _joined(pc.binary_join_element_wise(*pieces, "}", ""), ", ")

    write("[")
    for place, text in enumerate(in_order(objects, _parts(table))):
        write(", " * bool(place) + text)
    write("]\n")


def table_of(frame: pd.DataFrame) -> pa.Table:
    """For the writers above. Numbers and booleans stay what they are, and all else becomes text."""
    return pa.table([_column(column) for _, column in frame.items()], list(map(str, frame.columns)))


def iso_times(times: pd.Series) -> pd.Series:
    """Of times or durations. The time of day is left out if all are dates."""
    codes, distinct = pd.factorize(times)
    are_dates = isinstance(distinct, pd.DatetimeIndex) and distinct.is_normalized
    texts = [iso(time) if are_dates else time.isoformat() for time in distinct]
    return pd.Series(pd.array(texts, "string").take(codes, allow_fill=True), times.index)


def iso(value: Any) -> str:
    return value.isoformat().removesuffix("T00:00:00") if hasattr(value, "isoformat") else str(value)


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


def _column(column: pd.Series) -> pa.Array:
    """Mixed objects become a struct, with a field for each type. At most one holds a row's value."""
    if column.dtype.kind in "Mm":
        return pa.array(iso_times(column))
    if column.dtype != object or pd.api.types.infer_dtype(column) == "string":
        return pa.array(column, from_pandas=True)
    fields, rest = {}, column.notna()
    for kind, is_kind in (
        (pa.bool_(), pd.api.types.is_bool),
        (pa.int64(), lambda value: pd.api.types.is_integer(value) and abs(value) < 2**63),
        (pa.float64(), pd.api.types.is_float),
    ):
        own = column.map(is_kind).astype(bool)
        fields[str(kind)], rest = pa.array(column.where(own), kind, from_pandas=True), rest & ~own
    fields["text"] = pa.array(
        [iso(v) if own else None for v, own in zip(column, rest, strict=True)], pa.string()
    )
    return pa.StructArray.from_arrays(list(fields.values()), list(fields))


def _csv_values(cells: pa.Array) -> pa.Array:
    if pa.types.is_struct(cells.type):
        return pc.coalesce(*map(_csv_values, cells.flatten()))
    return _each_text(cells, _field) if is_text(cells) else as_text(cells)


def _json_values(cells: pa.Array) -> pa.Array:
    if pa.types.is_struct(cells.type):
        return pc.coalesce(*map(_json_values, cells.flatten()))
    if is_text(cells):
        return _each_text(cells, _quoted)
    text = as_text(cells)
    if pa.types.is_floating(cells.type):  # JSON has no infinity, but a number too large reads as one
        return pc.replace_substring(text, "inf", "1e999")
    return text


def _each_text(cells: pa.Array, spell: Callable[[str], str]) -> pa.Array:
    encoded = cells.cast(pa.string()).dictionary_encode()
    return pa.array(map(spell, encoded.dictionary.to_pylist()), pa.string()).take(encoded.indices)


def _field(text: str) -> str:
    text = re.sub(f"^{FORMULA}", r"'\1", text)
    return '"' + text.replace('"', '""') + '"' if re.search('[",\r\n]', text) else text


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _parts(table: pa.Table) -> Iterator[pa.Table]:
    return (table[start : start + _ROWS] for start in range(0, len(table), _ROWS))


def _joined(texts: pa.Array, separator: str) -> str:
    return pc.binary_join(pa.ListArray.from_arrays([0, len(texts)], texts), separator)[0].as_py()
