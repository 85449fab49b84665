"""Tells rows apart by columns that `ingest` has yet to check, and so may hold nulls or be of any type."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from asknown._storage.arrays import group_ids, starts
from asknown._storage.columns import integers, is_text, plain
from asknown._storage.sorting import sort_order
from asknown._time.duration import DAY
from asknown._time.times import Array
from asknown.sources._sheet import Cells


def codes(tables: Sequence[pa.Table]) -> list[Array]:
    """For each column of the tables, laid end to end, integers that are equal where its cells are."""
    found = []
    for name in tables[0].column_names:
        columns = [table[name] for table in tables if name in table.column_names]
        if len(columns) < len(tables):
            continue
        if len({column.type for column in columns}) > 1:
            columns = [column.cast(pa.string()) for column in columns]
        cells = pa.chunked_array([chunk for column in columns for chunk in column.chunks], columns[0].type)
        if cells.null_count or not (
            is_text(cells) or pa.types.is_integer(cells.type) or pa.types.is_temporal(cells.type)
        ):
            numbered = plain(cells).dictionary_encode(null_encoding="encode")
            cells = pa.chunked_array([chunk.indices for chunk in numbered.chunks], pa.int32())
        found.append(integers(cells))
    return found


def buckets(keys: pa.Table, count: int) -> Array:
    """Spreads the rows over that many buckets. The same keys fall in the same bucket in any table."""
    hashes = np.zeros(len(keys), np.uint64)
    for column in keys.columns:
        cells = column.combine_chunks().dictionary_encode()
        words = cells.dictionary.cast(pa.string()).to_numpy(zero_copy_only=False)
        hashes += pd.util.hash_array(words, categorize=False)[cells.indices.fill_null(0)] if len(words) else 0
    return (hashes % count).astype(np.min_scalar_type(count))


def encoded(key: Cells) -> Cells:
    """Text is hashed here once, for both the reader and `ingest`."""
    return pa.chunked_array([plain(key).dictionary_encode().combine_chunks()]) if is_text(key) else key


def compact(micros: Array) -> Array:
    """Times in as few bits as keep their order, since a sort takes a pass for each word of bits."""
    days = micros // DAY
    return days if (days * DAY == micros).all() else micros


def greatest(values: Array, groups: pa.Table) -> Array:
    """For each row, the greatest value in its group."""
    columns = codes([groups])
    order = sort_order(columns, len(values))
    opens = starts((column[order] for column in columns), len(values))
    found = np.empty_like(values)
    found[order] = np.maximum.reduceat(values[order], np.flatnonzero(opens))[group_ids(opens)]
    return found
