"""JSON and JSON Lines."""

import json
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import pyarrow as pa

from asknown.sources._sheet import Sheet

_ROW_LISTS = ("observations", "epidata")


def read_json(data: bytes, sheet: Sheet) -> Sheet:
    document = _parse(data, sheet)
    if not isinstance(document, dict):
        return from_records(document if isinstance(document, list) else [document], sheet)
    records: list[Any] = next(
        (document[name] for name in _ROW_LISTS if isinstance(document.get(name), list)), []
    )
    return from_records(records, replace(sheet, envelope=document))


def read_json_lines(data: bytes, sheet: Sheet) -> Sheet:
    lines = {number: line for number, line in enumerate(data.splitlines(), 1) if line.strip()}
    records = [_parse(line, sheet, f"row {number}") for number, line in lines.items()]
    return from_records(records, sheet, rows=list(lines))


def from_records(
    records: Sequence[Any],
    sheet: Sheet,
    rows: Sequence[int] | None = None,
    wanted: Collection[str] | None = None,
) -> Sheet:
    """A row for each record, and a column for each field, or each that is `wanted`."""
    rows = range(1, len(records) + 1) if rows is None else rows
    for row, record in zip(rows, records, strict=True):
        if not isinstance(record, dict):
            raise sheet.refuse(f"row {row} is {str(record)[:80]!r}. Each row must be a JSON object.")
    names = [name for name in dict.fromkeys(chain.from_iterable(records)) if wanted is None or name in wanted]
    table = pa.table({name: _column([record.get(name) for record in records]) for name in names})
    sheet = replace(sheet, table=table, rows=rows, typed=False, memo={})
    for name in names:
        if pa.types.is_nested(table[name].type):
            position = next(at for at, record in enumerate(records) if record.get(name) is not None)
            raise sheet.bad_cell(name, position, "is nested. Flatten it into columns of plain values.")
    return sheet


def _column(values: list[Any]) -> pa.Array:
    try:
        return pa.array(values)
    except pa.ArrowException, OverflowError:
        # Mixed kinds go on as text, so that the odd one out is named like any other bad cell.
        return pa.array([v if v is None or isinstance(v, str) else json.dumps(v) for v in values])


def _parse(data: bytes, sheet: Sheet, what: str = "it") -> Any:
    try:
        return json.loads(data.decode(sheet.options.get("encoding", "utf-8-sig")))
    except (ValueError, LookupError, RecursionError) as error:
        raise sheet.refuse(
            f"{what} is not JSON ({error}). Check the download; a file of JSON Lines must end in .jsonl."
        ) from error
