"""Tells rows apart by columns that `ingest` has yet to check, and so may hold nulls or be of any type."""

from __future__ import annotations

from collections.abc import Sequence

import pyarrow as pa

from asknown._storage.columns import integers, plain
from asknown._time.times import Array


def codes(tables: Sequence[pa.Table]) -> list[Array]:
    """For each column of the tables, laid end to end, integers that are equal where its cells are."""
    found = []
    for name in tables[0].column_names:
        columns = [plain(table[name]) for table in tables if name in table.column_names]
        if len(columns) < len(tables):
            continue
        if len({column.type for column in columns}) > 1:
            columns = [column.cast(pa.string()) for column in columns]
        cells = pa.chunked_array([chunk for column in columns for chunk in column.chunks], columns[0].type)
        if cells.null_count or not (pa.types.is_integer(cells.type) or pa.types.is_temporal(cells.type)):
            encoded = cells.dictionary_encode(null_encoding="encode")
            cells = pa.chunked_array([chunk.indices for chunk in encoded.chunks], pa.int32())
        found.append(integers(cells))
    return found
