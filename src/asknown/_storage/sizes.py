"""How much memory rows take. Work is divided by this, since one row of long text outweighs thousands."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asknown._time.times import Array

CELL_BYTES = 8
"""What each cell is counted as. A text value adds its own bytes, but a key does not, since keys repeat."""


def text_bytes(table: pa.Table) -> dict[str, int]:
    """The total length of each column of text values."""
    return {name: pc.sum(lengths, min_count=0).as_py() for name, lengths in _text_lengths(table).items()}


def row_bytes(table: pa.Table) -> Array:
    """The size of each row. Without text that is one number, which takes no memory to repeat."""
    sizes = np.int64(CELL_BYTES * table.num_columns)
    for lengths in _text_lengths(table).values():
        sizes = sizes + lengths.fill_null(0).to_numpy()
    return np.broadcast_to(sizes, len(table))


def rows_within(sizes: Array, limit: int) -> int:
    """How many of the first rows fit in so many bytes together. The very first always counts."""
    if len(sizes) * sizes.max() <= limit:
        return len(sizes)
    return max(int(np.searchsorted(np.cumsum(sizes), limit, "right")), 1)


def _text_lengths(table: pa.Table) -> dict[str, pa.ChunkedArray]:
    return {
        field.name: pc.binary_length(table[field.name]) for field in table.schema if field.type == pa.string()
    }
