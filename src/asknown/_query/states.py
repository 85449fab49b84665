"""Neighbouring readings that must get the same answer, so that only one of them is evaluated."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from asknown._query.axis import Axis
from asknown._query.cursor import Cursor
from asknown._query.readings import Readings, Selection
from asknown._storage.arrays import spread, starts
from asknown._time.times import Array

# Finding the states must cost less than it saves.
_FEWEST_READINGS = 2000
_MOST_DAYS_EACH, _MOST_ROWS_EACH, _MOST_KEPT = 64, 2, 0.8


class States(NamedTuple):
    readings: Readings
    place: Array | None
    """Which of these answers each of the original readings; None if they are the same."""


def by_vintage(readings: Readings, sources: tuple[Selection, ...], axis: Axis) -> States:
    """A reading repeats the one before it if nothing was released for its entity in between."""
    if len(readings) < _FEWEST_READINGS or not all(source.dataset.spec.clock.by_day for source in sources):
        return States(readings, None)
    opens = np.zeros(len(readings), bool)
    for source in sources:
        cursor = readings.cursor(source)
        days = readings.remembered(("days", source.dataset.spec.clock), lambda c=cursor: _Days(readings, c))  # type: ignore[misc]
        if (opened := days.opened(cursor)) is None:
            return States(readings, None)
        opens |= opened
    # Where a release can be out before its period begins, the period starts to count without another.
    if len(sources) > 1 or source.dataset.spec.calendar.stamped or cursor.cells.has_forecasts:
        opens |= starts([readings.own_period(axis.calendar)], len(readings))
    return _thinned(readings, opens)


def by_period(readings: Readings, sources: tuple[Selection, ...], axis: Axis) -> States:
    """With one cutoff, a label depends only on the entity and the decision's period."""
    if len(readings) < _FEWEST_READINGS:
        return States(readings, None)
    cutoffs = [limit.micros for limit in readings.limits if len(limit) > 1]
    return _thinned(
        readings, starts([readings.entity, readings.own_period(axis.calendar), *cutoffs], len(readings))
    )


def _thinned(readings: Readings, opens: Array) -> States:
    if len(kept := np.flatnonzero(opens)) > _MOST_KEPT * len(readings):
        return States(readings, None)
    return States(readings.take(kept), np.cumsum(opens) - 1)


class _Days:
    """A bit for each day from each entity's first reading to its last, on which releases are counted."""

    def __init__(self, readings: Readings, cursor: Cursor) -> None:
        time, self.opens = cursor.time, starts([readings.entity], len(readings))
        self.opens[1:] |= time[1:] < time[:-1]
        self.first = np.flatnonzero(self.opens)
        counts = np.diff(self.first, append=len(time))
        self.earliest, self.latest = time[self.first], time[self.first + counts - 1]
        sizes = self.latest - self.earliest + 2
        self.offset, self.size = np.cumsum(sizes) - sizes - self.earliest, int(sizes.sum())
        bit = time + np.repeat(self.offset, counts)
        self.word, self.up_to = bit >> 6, ~np.uint64(0) >> (63 - (bit & 63)).view(np.uint64)

    def opened(self, cursor: Cursor) -> Array | None:
        """Which readings see a release that the one before does not; None if too costly to tell."""
        entity, offsets = cursor.entity[self.first], cursor.cells.entity_rows
        counts, readings = offsets[entity + 1] - offsets[entity], len(self.opens)
        if self.size > _MOST_DAYS_EACH * readings or counts.sum() > _MOST_ROWS_EACH * readings:
            return None
        if (np.diff(entity) == 1).all():
            release = cursor.cells.release[offsets[entity[0]] : offsets[entity[-1] + 1]]
        else:
            release = cursor.cells.release.take(spread(offsets[entity], counts)[0])
        day = np.maximum(release, np.repeat(self.earliest, counts))
        bit = np.repeat(self.offset, counts)
        bit += np.minimum(day, np.repeat(self.latest + 1, counts), out=day)
        released = np.zeros(self.size // 64 * 64 + 64, bool)
        released[bit] = True
        words = np.packbits(released, bitorder="little").view("<u8")
        in_word = np.bitwise_count(words)
        seen = (np.cumsum(in_word, dtype=np.int32) - in_word).take(self.word)
        seen += np.bitwise_count(words.take(self.word) & self.up_to)
        return self.opens | starts([seen], readings)
