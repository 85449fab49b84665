"""Neighbouring readings that must get the same answer, so that only one of them is evaluated."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from asknown._query.axis import Axis
from asknown._query.readings import Readings, Selection
from asknown._storage.arrays import numbered, starts
from asknown._time.times import Array

# Finding the states must cost less than it saves.
_FEWEST_READINGS = 2000
_MOST_KEPT = 0.8


class States(NamedTuple):
    readings: Readings
    place: Array | None
    """Which of these answers each of the original readings; None if they are the same."""


def by_vintage(readings: Readings, sources: tuple[Selection, ...], axis: Axis) -> States:
    """A reading repeats the one before it if nothing was released for its entity in between."""
    cursors = [readings.cursor(source) for source in sources]
    if not all(cursor.cells.releases.can_count(len(readings)) for cursor in cursors):
        return States(readings, None)
    seen = [readings.entity, *(cursor.cells.releases.count(cursor.entity, cursor.time) for cursor in cursors)]
    # Where a release can be out before its period begins, the period starts to count without another.
    if len(sources) > 1 or cursors[0].cells.runs_ahead or not readings.by_decision:
        seen.append(readings.own_period(axis.calendar))
    return _thinned(readings, starts(seen, len(readings)))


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
    return States(readings.take(kept), numbered(opens))
