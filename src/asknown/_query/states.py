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
_MOST_DAYS_EACH, _MOST_ROWS_EACH, _MOST_KEPT = 32, 2, 0.8


class States(NamedTuple):
    readings: Readings
    place: Array | None
    """Which of these answers each of the original readings; None if they are the same."""


def by_vintage(readings: Readings, sources: tuple[Selection, ...], axis: Axis) -> States:
    """A reading repeats the one before it if nothing was released for its entity in between."""
    if len(readings) < _FEWEST_READINGS or not all(source.dataset.spec.clock.by_day for source in sources):
        return States(readings, None)
    opens = np.zeros(len(readings) + 1, bool)
    for source in sources:
        cursor = readings.cursor(source)
        days = readings.remembered(("days", source.dataset.spec.clock), lambda c=cursor: _Days(readings, c))  # type: ignore[misc]
        if not days.mark_releases(cursor, opens):
            return States(readings, None)
    # Where a release can be out before its period begins, the period starts to count without another.
    if len(sources) > 1 or source.dataset.spec.calendar.stamped or cursor.cells.has_forecasts:
        opens[:-1] |= starts([readings.own_period(axis.calendar)], len(readings))
    return _thinned(readings, opens[:-1])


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
    """For each entity and day, the first reading that sees that day's release."""

    def __init__(self, readings: Readings, cursor: Cursor) -> None:
        time, opens = cursor.time, starts([readings.entity], len(readings))
        opens[1:] |= time[1:] < time[:-1]
        self.first = np.flatnonzero(opens)
        counts = np.diff(self.first, append=len(time))
        self.earliest, self.latest = time[self.first], time[self.first + counts - 1]
        sizes = self.latest - self.earliest + 1
        self.offset = np.cumsum(sizes) - sizes - self.earliest
        self.seen_by = None
        if sizes.sum() <= _MOST_DAYS_EACH * len(time):
            slot = time + np.repeat(self.offset, counts)
            self.seen_by = np.repeat(
                np.arange(len(time), dtype=np.min_scalar_type(len(time))), np.diff(slot, prepend=-1)
            )

    def mark_releases(self, cursor: Cursor, opens: Array) -> bool:
        """False if there are too many days or rows for it to be worth while."""
        entity, offsets = cursor.entity[self.first], cursor.cells.entity_rows
        counts = offsets[entity + 1] - offsets[entity]
        if self.seen_by is None or counts.sum() > _MOST_ROWS_EACH * len(opens):
            return False
        if (np.diff(entity) == 1).all():
            release = cursor.cells.release[offsets[entity[0]] : offsets[entity[-1] + 1]].copy()
        else:
            release = cursor.cells.release.take(spread(offsets[entity], counts)[0])
        # A release before an entity's readings marks its first, and one after them the next entity's.
        np.maximum(release, np.repeat(self.earliest, counts), out=release)
        np.minimum(release, np.repeat(self.latest + 1, counts), out=release)
        slot = np.repeat(self.offset, counts)
        slot += release
        opens[self.seen_by.take(slot, mode="wrap").astype(np.intp)] = True
        opens[self.first] = True
        return True
