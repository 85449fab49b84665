"""What lags, windows and horizons count: calendar periods, or the observations in the vintage read."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple
from weakref import ref

import numpy as np

from asknown._query.fetch.cells import NO_PERIOD, UNOBSERVED
from asknown._query.fetch.cursor import Cursor
from asknown._query.fetch.points import AtCells, Consecutive, Points
from asknown._query.fetch.readings import Readings, Repeated, Selection
from asknown._query.values import Index, Mask, PeriodNumbers
from asknown._storage.arrays import expand_ranges, group_ids, last_at_most, ranges, slices
from asknown._time.calendar import Calendar
from asknown._time.times import Array

# Ranges of cells are expanded to at most about so many cells at a time, which bounds the memory.
MOST_EXPANDED = 2**18


class Numbering(NamedTuple):
    """Consecutive numbers for the periods that some points see."""

    points: slice
    number: Array
    lay: Callable[[Repeated, Array, Array], Points]
    """Lays stretches end to end. It takes their readings, a point of each, and the number at which each begins."""


@dataclass(frozen=True)
class Periods:
    frequency: str
    calendar: Calendar

    def own(self, readings: Readings) -> Points:
        return readings.remembered(
            ("own", self), lambda: Points(readings, readings.own_period(self.calendar))
        )

    def step(self, points: Points, count: int) -> Points:
        if count == 0:
            return points
        # Steps are counted from one origin, so that every route to a period shares its lookups.
        origin, offset = points.origin or (None, 0)
        if origin is None or (start := origin()) is None:
            start, offset = points, 0
        total = offset + count
        if total == 0:
            return start

        def shifted() -> Points:
            found = Points(start.readings, start.period + total)
            found.origin = ref(start), total
            return found

        return start.remembered(total, shifted)

    def nearest(self, readings: Readings, period: PeriodNumbers, step: int) -> PeriodNumbers:
        """A calendar has every period."""
        return period

    def count(self, readings: Readings, after: Array, through: Array) -> Array:
        """How many periods lie after one and up to another."""
        return np.maximum(through - after, 0)

    def numberings(self, points: Points, starts_vintage: Mask, ahead: int) -> Iterator[Numbering]:
        """A calendar's periods are their own numbers."""
        yield Numbering(
            slice(0, len(points)), points.period, lambda readings, _, low: Consecutive(readings, low, self)
        )


@dataclass(frozen=True)
class Observations:
    """Counts the observations in a vintage. With several sources, it counts those that they all have."""

    frequency: str
    calendar: Calendar
    sources: tuple[Selection, ...]

    def own(self, readings: Readings) -> Points:
        return readings.remembered(
            ("own", self),
            lambda: Points(readings, self.nearest(readings, readings.own_period(self.calendar), -1)),
        )

    def step(self, points: Points, count: int) -> Points:
        return (
            points.remembered(("step", self, count), lambda: self._step(points, count)) if count else points
        )

    def numberings(self, points: Points, starts_vintage: Mask, ahead: int) -> Iterator[Numbering]:
        """Numbers the observations of each vintage, up to `ahead` observations past its last point.

        They are usually just the entity's cells. Where some cells are not observations, the others are listed.
        """
        source, cursor = self.sources[0], points.readings.cursor(self.sources[0])
        cell = points.cell(source).copy()
        if len(between := np.flatnonzero(cell < 0)):
            cell[between] = cursor.take(between).floor(points.period[between])
        first = np.flatnonzero(starts_vintage)
        last = np.append(first[1:], len(points)) - 1
        vintages = cursor.take(last)
        reach = np.minimum(cell[last] + ahead, vintages.high - 1)
        is_listed = ~self._countable(vintages, reach)
        history = np.where(is_listed, (vintages.high if ahead else reach + 1) - vintages.low, 0)
        for some in slices(history, MOST_EXPANDED):
            own = slice(first[some.start], last[some.stop - 1] + 1)
            cells, group = expand_ranges(vintages.low[some], history[some])
            exists = self._exists(AtCells(points.readings.take(last[some][group]), source, cells))
            listed, offsets = cells[exists], np.searchsorted(group[exists], np.arange(len(last[some]) + 1))
            low = np.where(is_listed[some], offsets[:-1], vintages.low[some])
            high = np.where(is_listed[some], offsets[1:], vintages.high[some])
            vintage, number = group_ids(starts_vintage[own]), cell[own] - cursor.low[own]
            if len(moved := np.flatnonzero(is_listed[some].take(vintage))):
                start, end = low[vintage[moved]], high[vintage[moved]]
                number[moved] = last_at_most(listed, start, end, cell[own][moved]) - start
            number[~is_real(points.period[own])] = -1 - ahead
            yield Numbering(own, number, partial(self._lay, vintage, low, high, is_listed[some], listed))

    def _lay(
        self,
        vintage: Array,
        low: Array,
        high: Array,
        is_listed: Mask,
        listed: Array,
        readings: Repeated,
        point: Array,
        number: Array,
    ) -> Points:
        """A vintage's observations are `low:high` of the cells or, if it has a list, of the `listed` cells."""
        counts, own = readings.counts, vintage[point]
        cell, ends = ranges(low[own] + number, counts), np.cumsum(counts)
        if len(listed):
            places = ranges((ends - counts)[is_listed[own]], counts[is_listed[own]])
            cell[places] = listed.take(cell[places], mode="clip")
        beyond = np.clip(low[own] + number + counts - high[own], 0, counts)
        unobserved = ranges(ends - beyond, beyond)
        cell[unobserved] = cell[ranges(ends - counts, np.clip(-number, 0, counts))] = -1
        return AtCells(readings, self.sources[0], cell, unobserved, self)

    def count(self, readings: Readings, after: Array, through: Array) -> Array:
        """How many observations lie after one period and up to another."""
        cursor = readings.cursor(self.sources[0])
        low, high = cursor.floor(after) + 1, cursor.floor(through)
        counts = np.maximum(high + 1 - low, 0)
        doubtful = self._doubtful(cursor, high)
        for part in slices(counts[doubtful], MOST_EXPANDED):
            rows = doubtful[part]
            cell, group = expand_ranges(low[rows], counts[rows])
            exists = self._exists(AtCells(readings.take(rows[group]), self.sources[0], cell))
            counts[rows] = np.bincount(group[exists], minlength=len(rows))
        return counts

    def reshuffled(self, source: Selection, readings: Readings, first: Array, last: Array) -> Array:
        """When an observation from period `first` to `last` last appeared or was withdrawn."""
        cursor = readings.cursor(source)
        cells = cursor.cells
        low, high = np.maximum(cursor.floor(first - 1) + 1, cursor.low), cursor.floor(last)
        times = np.where(high >= low, cells.unbroken_from.take(high), -np.inf)
        # Nearly always the last cell is also the last to have appeared.
        is_last = np.append(cells.exists_from, -np.inf).take(high) == times
        hard = np.flatnonzero((high >= low) & ~(is_last & (times <= cursor.time)))
        counts = (high + 1 - low)[hard]
        for part in slices(counts, MOST_EXPANDED):
            cell, group = expand_ranges(low[hard[part]], counts[part])
            changed = cells.changed_at(None).take(cursor.take(hard[part][group]).row(cell))
            times[hard[part]] = np.maximum.reduceat(changed, np.cumsum(counts[part]) - counts[part])
        return times

    def _step(self, points: Points, count: int) -> Points:
        source = self.sources[0]
        cursor, start = points.readings.cursor(source), points.cell(source)
        cell = start + count
        if count < 0:
            outside, unobserved = cell < cursor.low, points.unobserved
            doubtful = points.remembered(("doubtful", self), lambda: self._doubtful(cursor, start))
        else:
            outside = (cell >= cursor.high) | (start < 0)
            doubtful = self._doubtful(cursor, np.minimum(cell, cursor.high - 1))
        cell[outside] = -1
        if len(walking := doubtful[~outside[doubtful]]):
            cell[walking] = cursor.take(walking).cell(self._walk(points.take(walking), count))
        if count > 0:
            unobserved = np.flatnonzero((cell < 0) & (points.period > NO_PERIOD // 2))
        found = AtCells(points.readings, source, cell, unobserved)
        if count < 0:  # Only the points that had to walk may have to walk again from here.
            found.remember(("doubtful", self), walking[self._doubtful(cursor.take(walking), cell[walking])])
        return found

    def _walk(self, points: Points, count: int) -> PeriodNumbers:
        """Steps one observation at a time, which is needed where some cells are withdrawn or not yet out."""
        period, walking, step = points.period.copy(), np.arange(len(points)), int(np.sign(count))
        for _ in range(abs(count)):
            period[walking] = self.nearest(points.readings.take(walking), period[walking] + step, step)
            if not len(walking := walking[is_real(period[walking])]):
                break
        return period

    def _doubtful(self, cursor: Cursor, cell: Index) -> Index:
        return np.flatnonzero(~self._countable(cursor, cell))

    def _countable(self, cursor: Cursor, cell: Index) -> Mask:
        """Says whether every cell of the entity up to this one is an observation in the vintage that is read."""
        is_empty = cell < cursor.low
        return is_empty | (cursor.cells.unbroken_from.take(cell) <= cursor.time) & (len(self.sources) == 1)

    def _exists(self, points: Points) -> Mask:
        cells = (points.readings.cursor(source).cells for source in self.sources)
        exist = (
            c.has_value(None).take(points.row(source)) for c, source in zip(cells, self.sources, strict=True)
        )
        return reduce(np.logical_and, exist)

    def nearest(self, readings: Readings, period: PeriodNumbers, step: int) -> PeriodNumbers:
        """Finds the nearest observation from each period on, in the direction of `step`."""
        period, moving = period.copy(), np.arange(len(period))
        while len(moving):
            start = found = period[moving]
            for source in self.sources:
                found = _nearest(readings.cursor(source).take(moving), found, step)
            period[moving] = found
            moving = moving[is_real(found) & (found != start) & (len(self.sources) > 1)]
        return period


def _nearest(cursor: Cursor, period: PeriodNumbers, step: int) -> PeriodNumbers:
    row = cursor.newest(None, period) if step < 0 else cursor.seek(None, cursor.floor(period - 1) + 1, 1)
    return np.where(row < 0, NO_PERIOD if step < 0 else UNOBSERVED, cursor.cells.period_of(row))


Axis = Periods | Observations


def is_real(period: PeriodNumbers) -> Mask:
    return np.abs(period) < UNOBSERVED // 2
