"""An entity's whole series, laid out once for each vintage that some readings see."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from asknown._query.evaluate.series import Series
from asknown._query.fetch.axis import Observations, is_real
from asknown._query.fetch.points import Points
from asknown._query.fetch.readings import Readings, Selection
from asknown._query.fetch.stretches import hold, in_common
from asknown._query.fetch.vintages import Vintages
from asknown._storage.arrays import starts
from asknown._storage.sorting import sort_order
from asknown._time.times import Array


class Extent(NamedTuple):
    """Where one vintage's series lies in a block of held periods."""

    vintage: int
    start: int
    """It counts from the end of the block, as `Held.place` does."""
    length: int

    def of(self, column: Array) -> Array:
        """This vintage's part of a column over the block."""
        return column[len(column) + self.start :][: self.length]


@dataclass(frozen=True)
class WholeSeries:
    """The distinct vintages among some points. A vintage in which the entity has nothing yet is left out."""

    series: Series
    last: Points
    """For each vintage, one of its readings, at the newest period that it has released."""
    order: Array
    """The points, grouped by vintage."""
    bounds: Array
    """For each vintage, where its points start and stop in `order`."""

    @classmethod
    def seen_by(cls, series: Series, points: Points) -> WholeSeries:
        """Points that lie at no period need no vintage."""
        real = np.flatnonzero(is_real(points.period))
        columns = [column.take(real) for column in _vintage_ids(series, points)]
        order = sort_order(columns, len(real))
        first = np.flatnonzero(starts([column.take(order) for column in columns], len(real)))
        order, bounds = real.take(order), np.column_stack([first, np.append(first, len(real))[1:]])
        readings = points.readings.take(order.take(first))
        newest = reduce(np.maximum, (_newest_period(series, source, readings) for source in series.sources))
        begun = np.flatnonzero(is_real(newest))
        return cls(series, Points(readings, newest).take(begun), order, bounds[begun])

    def points_of(self, vintage: int) -> Array:
        """Which of the points see this vintage."""
        return self.order[self.bounds[vintage, 0] : self.bounds[vintage, 1]]

    def blocks(self, causal: bool = True) -> Iterator[tuple[Points, list[Extent]]]:
        """Held periods, a few vintages at a time. An extent may begin with periods that its vintage lacks."""
        series, vintages, back = self.series, np.arange(len(self.last)), self._periods_back()
        padded = back + series.offsets.bit_length() - 1
        for held in hold(self.last, series.axis, series.sources, causal and series.causal, padded):
            own = back[held.points]
            columns = vintages[held.points], held.place - own, own + 1
            yield held.periods, list(map(Extent, *(column.tolist() for column in columns), strict=False))

    def _periods_back(self) -> Array:
        """From each vintage's newest period to the first that is stored for its entity, released or not."""
        series, last = self.series, self.last
        cursors = {source: last.readings.cursor(source) for source in series.sources}
        if isinstance(series.axis, Observations):
            cursor = cursors[series.axis.sources[0]]
            return np.maximum(cursor.floor(last.period) - cursor.low, 0)
        firsts = (
            np.where(c.low < c.high, _on_axis(series, source, c.cells.period.take(c.low)), last.period)
            for source, c in cursors.items()
        )
        return last.period - reduce(np.minimum, firsts)


def _vintage_ids(series: Series, points: Points) -> list[Array]:
    """Columns in which two readings agree only if they see the same series."""
    if not series.causal or points.readings.at_one_time:
        return in_common(points, series.axis, series.sources, causal=False)
    cursors = [points.readings.cursor(source) for source in series.sources]
    counts = [Vintages.of(cursor.cells).count(cursor.entity, cursor.time) for cursor in cursors]
    return [*(cursor.entity for cursor in cursors), *counts]


def _newest_period(series: Series, source: Selection, readings: Readings) -> Array:
    return _on_axis(series, source, readings.cursor(source).cells.period_of(readings.frontier(source)))


def _on_axis(series: Series, source: Selection, period: Array) -> Array:
    """The series' periods that hold these stored ones, which are shorter if it was resampled."""
    calendar, stored = series.axis.calendar, source.dataset.spec.calendar
    if calendar.unit == stored.unit:
        return period
    return np.where(is_real(period), calendar.containing(stored, period), period)
