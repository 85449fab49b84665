"""One stored column's values, by row. Row -1 is null."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asknown._query.values import LARGEST_EXACT, Index, Mask, Values
from asknown._storage.budget import pooled
from asknown._storage.columns import bits, whole
from asknown._time.times import Array


class ValueColumn:
    def __init__(self, column: pa.ChunkedArray) -> None:
        self.array = whole(column)

    @cached_property
    def valid(self) -> Mask:
        """Marks the rows that have a value. Only a column that holds nulls has this mask."""
        return np.append(bits(self.array, 0), False)

    def whole(self) -> Values:
        """Gives every row's value. That may be the stored column itself, so it must not be written to."""
        if self._numbers is None:
            return self.array
        values = self._numbers.astype(np.float64, copy=False)
        return np.where(self.valid[:-1], values, np.nan) if self.array.null_count else values

    def take(self, rows: Index) -> Values:
        if self._numbers is None:
            return self.array.take(pa.array(rows, mask=self._lacks(rows)))
        taken = self._numbers.take(rows, out=pooled(len(rows), self._numbers.dtype), mode="clip")
        values = taken.astype(np.float64, copy=False)
        values[self._lacks(rows)] = np.nan
        return values

    def _lacks(self, rows: Index) -> Mask:
        return ~self.valid.take(rows) if self.array.null_count else rows < 0

    @cached_property
    def _numbers(self) -> Array | None:
        """The column's own buffer, which is arbitrary at the nulls. It is None if floats cannot hold the values."""
        array = self.array
        if array.type not in (pa.float64(), pa.int64(), pa.bool_()):
            return None
        if not len(array):
            return np.zeros(1)  # Even row -1 takes something before it is blanked.
        if array.type == pa.bool_():
            return bits(array, 1)
        if array.type == pa.int64():
            if any(abs(edge or 0) > LARGEST_EXACT for edge in pc.min_max(array).as_py().values()):
                return None
        return np.frombuffer(array.buffers()[1], array.type.to_pandas_dtype(), len(array), 8 * array.offset)
