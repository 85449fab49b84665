"""What lags, windows and horizons count: calendar periods, or the observations in the vintage read."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple
from weakref import ref

import numpy as np

from asknown._query.cells import NO_PERIOD, UNOBSERVED
from asknown._query.cursor import Cursor
from asknown._query.points import Celled, Points, Spans
from asknown._query.readings import Readings, Repeated, Selection
from asknown._storage.arrays import last_at_most, numbered, ranges, slices, spread
from asknown._time.calendar import Calendar
from asknown._time.times import Array

# How many cells are spelt out at once.
SPREAD = 2**18


class Numbering(NamedTuple):
    """Consecutive numbers for the periods that some runs of points see."""

    points: slice
    number: Array
    spans: Callable[[Repeated, Array, Array], Points]
    """From repeated readings, which of `points` each was, and the first number for each, to their periods."""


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
            found = start.shifted(total)
            found.origin = ref(start), total
            return found

        return start.remembered(total, shifted)

    def numberings(self, points: Points, opens_run: Array) -> Iterator[Numbering]:
        yield Numbering(slice(0, len(points)), points.period, lambda readings, _, low: Spans(readings, low))


@dataclass(frozen=True)
class Observations:
    """Where there are several sources, those that they have in common."""

    frequency: str
    calendar: Calendar
    sources: tuple[Selection, ...]

    def own(self, readings: Readings) -> Points:
        return readings.remembered(
            ("own", self),
            lambda: Points(readings, self._seek(readings, readings.own_period(self.calendar), -1)),
        )

    def step(self, points: Points, count: int) -> Points:
        return (
            points.remembered(("step", self, count), lambda: self._step(points, count)) if count else points
        )

    def numberings(self, points: Points, opens_run: Array) -> Iterator[Numbering]:
        cursor = points.readings.cursor(self.sources[0])
        real = is_real(points.period)
        cell = np.where(real, cursor.floor(points.period), cursor.low - 1)
        first = np.flatnonzero(opens_run)
        last = np.append(first[1:], len(points)) - 1
        reach = np.maximum.reduceat(cell, first)
        broken = ~self._countable(cursor.take(last), reach)
        history = np.where(broken, reach + 1 - cursor.low[last], 0)
        for runs in slices(history, SPREAD):
            own = slice(first[runs.start], last[runs.stop - 1] + 1)
            cells, run = spread(cursor.low[last[runs]], history[runs])
            exists = self._exists(Celled(points.readings.take(last[runs][run]), self.sources[0], cells))
            kept, offsets = cells[exists], np.searchsorted(run[exists], np.arange(len(last[runs]) + 1))
            run = numbered(opens_run[own])
            base, is_listed = cursor.low[own].copy(), broken[runs][run]
            number, relisted = cell[own] - base, np.flatnonzero(is_listed)
            base[relisted], end = offsets[run[relisted]], offsets[run[relisted] + 1]
            number[relisted] = last_at_most(kept, base[relisted], end, cell[own][relisted]) - base[relisted]
            yield Numbering(own, number, partial(_counted, self.sources[0], base, is_listed, kept))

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
        for part in slices(counts, SPREAD):
            cell, owner = spread(low[hard[part]], counts[part])
            changed = cells.changed_at(None).take(cursor.take(hard[part][owner]).row(cell))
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
        found = Celled(points.readings, source, cell, unobserved)
        if count < 0:  # what can be counted up to a cell can be counted up to an earlier one
            found.remember(("doubtful", self), walking[self._doubtful(cursor.take(walking), cell[walking])])
        return found

    def _walk(self, points: Points, count: int) -> Array:
        """From one observation to the next, where some cells are none."""
        period, walking, step = points.period.copy(), np.arange(len(points)), int(np.sign(count))
        for _ in range(abs(count)):
            period[walking] = self._seek(points.readings.take(walking), period[walking] + step, step)
            if not len(walking := walking[is_real(period[walking])]):
                break
        return period

    def _doubtful(self, cursor: Cursor, cell: Array) -> Array:
        return np.flatnonzero(~self._countable(cursor, cell))

    def _countable(self, cursor: Cursor, cell: Array) -> Array:
        """Whether the entity's cells up to this one are just its observations."""
        is_empty = cell < cursor.low
        return is_empty | (cursor.cells.unbroken_from.take(cell) <= cursor.time) & (len(self.sources) == 1)

    def _exists(self, points: Points) -> Array:
        cells = (points.readings.cursor(source).cells for source in self.sources)
        exist = (
            c.has_value(None).take(points.row(source)) for c, source in zip(cells, self.sources, strict=True)
        )
        return reduce(np.logical_and, exist)

    def _seek(self, readings: Readings, period: Array, step: int) -> Array:
        """The nearest observation from each period on, in the direction of `step`."""
        period, moving = period.copy(), np.arange(len(period))
        while len(moving):
            start = found = period[moving]
            for source in self.sources:
                found = _nearest(readings.cursor(source).take(moving), found, step)
            period[moving] = found
            moving = moving[is_real(found) & (found != start) & (len(self.sources) > 1)]
        return period


def _counted(
    source: Selection,
    base: Array,
    is_listed: Array,
    listed: Array,
    readings: Repeated,
    point: Array,
    low: Array,
) -> Points:
    """A point's observations are the cells from its base on or, if it has a list, those in the list."""
    counts = readings.counts
    cell, starts, own = ranges(base[point] + low, counts), np.cumsum(counts) - counts, is_listed[point]
    if len(listed):
        places = ranges(starts[own], counts[own])
        cell[places] = listed.take(cell[places], mode="clip")
    cell[ranges(starts, np.clip(-low, 0, counts))] = -1
    return Celled(readings, source, cell)


def _nearest(cursor: Cursor, period: Array, step: int) -> Array:
    row = cursor.newest(None, period) if step < 0 else cursor.seek(None, cursor.floor(period - 1) + 1, 1)
    return np.where(row < 0, NO_PERIOD if step < 0 else UNOBSERVED, cursor.cells.period_of(row))


Axis = Periods | Observations


def is_real(period: Array) -> Array:
    return np.abs(period) < UNOBSERVED // 2
