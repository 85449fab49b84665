"""Neighbouring readings that must get the same answer, so that only one of them is evaluated."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from asknown._query.fetch.axis import Axis
from asknown._query.fetch.readings import Readings, Selection
from asknown._query.values import Mask, Runs
from asknown._storage.arrays import starts
from asknown._time.times import Array

# Finding the states must cost less than it saves.
_FEWEST_READINGS = 2000
_MOST_KEPT = 0.8


class States(NamedTuple):
    readings: Readings
    runs: Runs | None
    """The runs of the original readings that these stand for. It is None if every reading was kept."""


def by_vintage(readings: Readings, sources: tuple[Selection, ...], axis: Axis) -> States:
    """A reading repeats the one before it if nothing was released for its entity in between."""
    sweeps = {source: sweep for source in sources if (sweep := readings.sweep(source))}
    if len(sweeps) < len(sources):
        return States(readings, None)
    starts_run = reduce(np.logical_or, (sweep.sees_news for sweep in sweeps.values()))
    starts_run[np.cumsum(readings.counts) - readings.counts] = True
    # Where a release can be out before its period begins, the period starts to count without another.
    if len(sources) > 1 or readings.cursor(sources[0]).cells.runs_ahead or not readings.by_decision:
        starts_run |= starts([readings.own_period(axis.calendar)], len(readings))
    states = _thinned(readings, starts_run, kept := np.flatnonzero(starts_run))
    for source, sweep in sweeps.items() if states.runs is not None else ():
        states.readings.remember(("frontier", source), sweep.among(kept).frontier())
    return states


def by_period(readings: Readings, sources: tuple[Selection, ...], axis: Axis) -> States:
    """With one cutoff, a label depends only on the entity and the decision's period."""
    if len(readings) < _FEWEST_READINGS:
        return States(readings, None)
    cutoffs = [limit.micros for limit in readings.limits if len(limit) > 1]
    starts_run = starts([readings.entity, readings.own_period(axis.calendar), *cutoffs], len(readings))
    return _thinned(readings, starts_run, np.flatnonzero(starts_run))


def _thinned(readings: Readings, starts_run: Mask, kept: Array) -> States:
    if len(kept) > _MOST_KEPT * len(readings):
        return States(readings, None)
    return States(readings.take(kept), Runs(starts_run))
