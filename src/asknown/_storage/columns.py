"""Helpers for Arrow columns: their NumPy views, their nulls, and comparing them."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asknown._time.times import Array

type ArrowColumn = pa.Array | pa.ChunkedArray

TEXT_TYPES = pa.string(), pa.large_string(), pa.string_view()


def whole(column: ArrowColumn) -> pa.Array:
    """Gives the column as one array, which is a copy only if it had several chunks."""
    if isinstance(column, pa.ChunkedArray):
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column


def is_text(column: ArrowColumn) -> bool:
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    return kind in TEXT_TYPES


def plain(column: ArrowColumn) -> ArrowColumn:
    """Gives the column without dictionary encoding."""
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def integers(column: ArrowColumn) -> Array:
    """Gives integers that sort as the column does. It must hold no nulls.

    Text is ranked within its own dictionary, so the numbers of two columns cannot be compared.
    """
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        column = column.dictionary_encode()
    if pa.types.is_dictionary(column.type):
        array = whole(column)
        words, indices = array.dictionary, array.indices.to_numpy()
        if pc.all(pc.less(words[:-1], words[1:]), min_count=0).as_py():
            return indices
        return (pc.rank(words, tiebreaker="dense").to_numpy().astype(np.int32) - 1).take(indices)
    dtype = np.dtype(f"i{column.type.byte_width}")
    chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    parts = [chunk.view(pa.from_numpy_dtype(dtype)).to_numpy() for chunk in chunks]
    return parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, dtype), *parts])


def differ(left: Iterable[ArrowColumn], right: Iterable[ArrowColumn], length: int) -> Array:
    """Marks the rows in which any left column differs from its right one. A null equals a null."""
    different = np.zeros(length, bool)
    for one, other in zip(left, right, strict=True):
        unequal = pc.not_equal(one, other)
        if unequal.null_count:
            unequal = pc.coalesce(unequal, pc.xor(one.is_null(), other.is_null()))
        different |= unequal.to_numpy(zero_copy_only=False)
    return different


def bits(array: pa.Array, buffer: int) -> Array:
    """Unpacks a bit buffer. Buffer 0 says which values are valid, and buffer 1 holds a boolean array's values."""
    packed = np.frombuffer(array.buffers()[buffer], np.uint8)[array.offset // 8 :]
    return np.unpackbits(packed, count=array.offset % 8 + len(array), bitorder="little")[
        array.offset % 8 :
    ].view(bool)


def has_value(columns: Iterable[ArrowColumn], length: int) -> Array:
    """Marks the rows that have a value in at least one of the columns."""
    found = np.zeros(length, bool)
    for column in columns:
        if not column.null_count:
            return np.ones(length, bool)
        found |= bits(whole(column), 0)
    return found


def changes(columns: Sequence[ArrowColumn], first: Array) -> Array:
    """Marks the rows that change their cell's values.

    `first` marks the first row of each cell, which is a change if it has any value.
    """
    changed = has_value(columns, len(first))
    if not first.all():
        later = differ((c[1:] for c in columns), (c[:-1] for c in columns), len(first) - 1)
        changed[1:] = (changed[1:] & first[1:]) | (later & ~first[1:])
    return changed
