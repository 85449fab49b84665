"""Compares a training set that was built again with the values in its Parquet output."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

_SHARE_OF_VALUE = 1e-9
# Where large terms cancel, the rounding error is large beside the result, but small beside the column.
_SHARE_OF_COLUMN = 1e-12


class Difference(NamedTuple):
    row: int
    column: str
    stored: Any
    rebuilt: Any


def first_difference(
    file: pq.ParquetFile, tables: Iterable[pa.Table], columns: Sequence[str]
) -> Difference | None:
    """The first cell of these columns in which the tables differ from the file by more than rounding."""
    sizes = {name: cache(partial(_typical_size, file, name)) for name in columns}
    start = 0
    for stored, rebuilt in _side_by_side(file.iter_batches(columns=columns), tables):
        rows = {name: _first_unequal(stored[name], rebuilt[name], sizes[name]) for name in columns}
        if unequal := [(row, name) for name, row in rows.items() if row is not None]:
            row, name = min(unequal, key=lambda cell: cell[0])
            return Difference(start + row, name, stored[name][row].as_py(), rebuilt[name][row].as_py())
        start += len(stored)
    return None


def _side_by_side(
    stored: Iterator[pa.RecordBatch], tables: Iterable[pa.Table]
) -> Iterator[tuple[pa.RecordBatch, pa.RecordBatch]]:
    """Cuts two streams of the same rows into pairs of batches of equal length."""
    waiting: pa.RecordBatch | None = None
    for batch in (batch for table in tables for batch in table.to_batches()):
        while len(batch):
            if waiting is None or not len(waiting):
                waiting = next(stored)
            length = min(len(waiting), len(batch))
            yield waiting[:length], batch[:length]
            waiting, batch = waiting[length:], batch[length:]


def _first_unequal(stored: pa.Array, rebuilt: pa.Array, typical_size: Callable[[], float]) -> int | None:
    if stored.equals(rebuilt):
        return None
    if pa.types.is_floating(stored.type) and pa.types.is_floating(rebuilt.type):
        same = np.isclose(
            rebuilt.to_numpy(zero_copy_only=False),
            stored.to_numpy(zero_copy_only=False),
            rtol=_SHARE_OF_VALUE,
            atol=_SHARE_OF_COLUMN * typical_size(),
            equal_nan=True,
        )
    else:
        same = np.array(
            [old == new for old, new in zip(stored.to_pylist(), rebuilt.to_pylist(), strict=True)]
        )
    return None if same.all() else int(same.argmin())


def _typical_size(file: pq.ParquetFile, column: str) -> float:
    """The median size of the values other than zero, which a few huge ones cannot inflate."""
    sizes = np.abs(file.read([column])[column].to_numpy())
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return float(np.median(sizes)) if len(sizes) else 0.0
