"""A period for each reading, and the rows in force there."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from weakref import ref

import numpy as np

from asknown._memo import Memo
from asknown._query.fetch.cells import UNOBSERVED
from asknown._query.fetch.readings import Readings, Repeated, Selection
from asknown._query.values import Index, PeriodNumbers
from asknown._storage.arrays import ranges
from asknown._time.times import Array

_NONE = np.empty(0, np.int64)


class Points(Memo):
    """One period for each reading. Whatever is looked up here is looked up once."""

    origin: tuple[ref[Points], int] | None = None
    """The points that these are so many periods from."""
    _uses: Counter[int] | None = None

    def __init__(
        self, readings: Readings, period: PeriodNumbers | Callable[[], Array], consecutive_on: Hashable = None
    ) -> None:
        """Many lookups never need the periods, so they may be given as a function that finds them.

        In held stretches, `consecutive_on` is the axis on which each point follows the one before it.
        """
        self.readings, self._period, self.consecutive_on = readings, period, consecutive_on

    def __len__(self) -> int:
        return len(self._period if isinstance(self._period, np.ndarray) else self.readings)

    @cached_property
    def period(self) -> PeriodNumbers:
        return self._period if isinstance(self._period, np.ndarray) else self._period()

    def count_uses(self, expected: Mapping[int, int] | None = None) -> Counter[int]:
        """Counts how often each result is asked for from now on, by the hash of its key.

        If another block's counts are `expected`, each result is dropped at its last use. The next one then
        takes memory that is still in the processor's cache. A wrong count can only cost time.
        """
        self._uses, self._expected = Counter(), expected or {}
        return self._uses

    def remembered[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        found = super().remembered(key, compute)
        if self._uses is not None:
            code = hash(key)
            uses = self._uses[code] = self._uses.get(code, 0) + 1
            if uses == self._expected.get(code):
                del self._memo[key]
        return found

    def take(self, index: Index) -> Points:
        return Points(self.readings.take(index), self.period.take(index))

    @cached_property
    def unobserved(self) -> Index:
        """Which points lie past the last observation."""
        return np.flatnonzero(self.period > UNOBSERVED // 2)

    def cell(self, source: Selection) -> Index:
        return self.remembered(("cell", source), lambda: self._cell(source))

    def row(self, source: Selection) -> Index:
        return self.remembered(("row", source), lambda: self._row(source))

    def _cell(self, source: Selection) -> Index:
        return self.readings.cursor(source).cell(self.period)

    def _row(self, source: Selection) -> Index:
        return self.readings.cursor(source).row_at(self.period)


class AtCells(Points):
    """The periods of some of a source's cells."""

    def __init__(
        self,
        readings: Readings,
        source: Selection,
        cell: Index,
        unobserved: Array = _NONE,
        consecutive_on: Hashable = None,
    ) -> None:
        def period() -> PeriodNumbers:
            found = readings.cursor(source).cells.period.take(cell)
            found[unobserved] = UNOBSERVED
            return found

        super().__init__(readings, period, consecutive_on)
        self._source, self.unobserved = source, unobserved
        self.remember(("cell", source), cell)

    def _row(self, source: Selection) -> Index:
        return (
            self.readings.cursor(source).row(self.cell(source))
            if source is self._source
            else super()._row(source)
        )


class AtRows(Points):
    """The periods of some of a source's rows."""

    def __init__(self, readings: Readings, source: Selection, row: Index) -> None:
        cells = readings.cursor(source).cells
        super().__init__(readings, lambda: cells.period_of(row))
        self._source, self._length, self.unobserved = source, len(row), _NONE
        self.remember(("row", source), row)

    def __len__(self) -> int:
        return self._length

    def _cell(self, source: Selection) -> Index:
        if source is not self._source:
            return super()._cell(source)
        return self.readings.cursor(source).cells.cell_of_row.take(self.row(source))


class Consecutive(Points):
    """Calendar periods from `low` on, for readings that are repeated once for each."""

    readings: Repeated

    def __init__(self, readings: Repeated, low: Array, axis: Hashable) -> None:
        super().__init__(readings, lambda: ranges(low, readings.counts), axis)
        self._low = low

    def _row(self, source: Selection) -> Index:
        return self.readings.parent.cursor(source).rows_from(self._low, self.readings.counts)
