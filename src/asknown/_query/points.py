"""A period for each reading, and the rows in force there."""

from __future__ import annotations

from weakref import ref

import numpy as np

from asknown._lazy import Memo, lazy
from asknown._query.cells import UNOBSERVED
from asknown._query.readings import Readings, Repeated, Selection
from asknown._storage.arrays import ranges
from asknown._time.times import Array

_NONE = np.empty(0, np.int64)


class Points(Memo):
    """One period for each reading. Whatever is looked up here is looked up once."""

    origin: tuple[ref[Points], int] | None = None
    """The points that these are so many periods from."""

    def __init__(self, readings: Readings, period: Array) -> None:
        self.readings, self.period = readings, period

    def __len__(self) -> int:
        return len(self.period)

    def take(self, index: Array) -> Points:
        return Points(self.readings.take(index), self.period.take(index))

    @lazy
    def unobserved(self) -> Array:
        """Those that lie past the last observation."""
        return np.flatnonzero(self.period > UNOBSERVED // 2)

    def shifted(self, count: int) -> Points:
        return Points(self.readings, self.period + count)

    def cell(self, source: Selection) -> Array:
        return self.remembered(("cell", source), lambda: self.readings.cursor(source).cell(self.period))

    def row(self, source: Selection) -> Array:
        return self.remembered(("row", source), lambda: self.readings.cursor(source).row_at(self.period))


class Celled(Points):
    """The periods of some of a source's cells. Many readers need only the cells."""

    def __init__(self, readings: Readings, source: Selection, cell: Array, unobserved: Array = _NONE) -> None:
        self.readings, self._source, self._cell, self.unobserved = readings, source, cell, unobserved

    def __len__(self) -> int:
        return len(self.readings)

    @lazy
    def period(self) -> Array:
        period = self.readings.cursor(self._source).cells.period.take(self._cell)
        period[self.unobserved] = UNOBSERVED
        return period

    def cell(self, source: Selection) -> Array:
        return self._cell if source is self._source else super().cell(source)

    def row(self, source: Selection) -> Array:
        if source is not self._source:
            return super().row(source)
        return self.remembered(("row", source), lambda: self.readings.cursor(source).row(self._cell))


class Found(Celled):
    """Those of rows that were looked up."""

    def __init__(self, readings: Readings, source: Selection, row: Array) -> None:
        self.readings, self._source, self.unobserved = readings, source, _NONE
        self.remember(("row", source), row)

    @lazy
    def _cell(self) -> Array:
        return self.readings.cursor(self._source).cells.cell_of_row.take(self.row(self._source))


class Spans(Points):
    """Consecutive periods from `low` on, for readings that are repeated for each."""

    readings: Repeated

    def __init__(self, readings: Repeated, low: Array) -> None:
        self.readings, self._low = readings, low

    def __len__(self) -> int:
        return len(self.readings)

    @lazy
    def period(self) -> Array:
        return ranges(self._low, self.readings.counts)

    def shifted(self, count: int) -> Points:
        return Spans(self.readings, self._low + count)

    def row(self, source: Selection) -> Array:
        cursor, counts = self.readings.parent.cursor(source), self.readings.counts
        return self.remembered(("row", source), lambda: cursor.rows_from(self._low, counts))
