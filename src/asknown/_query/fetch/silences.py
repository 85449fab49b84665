"""Whether an entity has stopped: its dataset has gone on well past it, by more than lateness explains."""

import numpy as np

from asknown._query.fetch.cells import NO_PERIOD, UNOBSERVED, Cells
from asknown._query.fetch.cursor import Cursor
from asknown._query.fetch.survey import Extent, Survey, delays, spacings
from asknown._storage.dataset import Dataset
from asknown._time.duration import DAY, HOUR
from asknown._time.times import Array

_MISSED = 3
"""Being a period or two late means nothing."""
_SPACINGS = 2
"""Nor does a silence of up to this many times the longest that is usual."""


def widest_extent(dataset: Dataset, time: int) -> Extent:
    """The most that the dataset could hold at this release time, which takes no scan.

    An entity that has not stopped against this extent has not stopped against the true one.
    """
    spec = dataset.spec
    edges = [edge for file in dataset.manifest.files for edge in file.observed or ()]
    if not edges:
        return Extent(np.empty(0, np.int64), time)
    first, last = spec.calendar.period_of(np.array([min(edges), max(edges)]))
    if not spec.is_calendar:
        return Extent(np.array([last]), time)
    begun = spec.calendar.period_holding(spec.clock.times(np.array([time])))[0]
    return Extent(np.arange(first, min(last, begun) + 1), time)


def keeps_up(cursor: Cursor, time: int) -> Array:
    """Whether each reader's entity lacks nothing, except perhaps the two newest periods.

    Such an entity cannot have stopped, so its labels' windows need not be searched for a silence.
    """
    cells, newest = cursor.cells, widest_extent(cursor.cells.dataset, time).periods[-1:]
    if not (
        cells.dataset.spec.is_calendar and len(newest) and all(map(cells.is_full, cells.table.column_names))
    ):
        return np.zeros(len(cursor.entity), bool)
    needed = newest[0] - (_MISSED - 1)
    cell = cursor.cell(np.full(len(cursor.entity), needed))
    is_consecutive = cell - cursor.low == needed - cells.period.take(cursor.low)
    return (cell >= 0) & is_consecutive & (cells.unbroken_from.take(cell) <= time)


def in_silence(
    cursor: Cursor, column: str | None, period: Array, time: int, extent: Extent, *, any_hole: bool = False
) -> Array:
    """Whether each period, which its entity lacks at this release time, is lacking because the entity stopped.

    A long silence counts even if the entity came back. With `any_hole`, so does a short one that is long overdue.
    """
    cells, held = cursor.cells, extent.periods
    if not len(period) or (cells.dataset.spec.is_calendar and not len(held)):
        return np.zeros(len(period), bool)
    upper = np.minimum(period, UNOBSERVED // 2) if cells.dataset.spec.is_calendar else UNOBSERVED // 2
    before = cells.period_of(cursor.newest(column, np.broadcast_to(upper, len(period))))
    since = before + 1
    if (is_blank := before == NO_PERIOD).any():  # it has yet to begin, or all that it had was withdrawn
        since[is_blank] = _first_periods(cells, column, time).take(cursor.entity[is_blank])

    if cells.dataset.spec.is_calendar:
        after = cursor.seek(column, cursor.floor(period) + 1, 1)
        resumes = UNOBSERVED if any_hole else np.where(after < 0, UNOBSERVED, cells.period_of(after))
        place = np.searchsorted(held, period if any_hole else since) + _MISSED - 1
        missed = np.where(place < len(held), held.take(place, mode="clip"), UNOBSERVED)
        silent = (period >= since) & (missed < resumes) & np.isin(period, held)
    else:
        spacing = np.maximum(spacings(cells, column, time).take(cursor.entity), extent.spacing)
        missed = since + _SPACINGS * spacing
        silent = (period >= since) & (missed <= held.max(initial=NO_PERIOD))

    if len(rows := np.flatnonzero(silent)):
        spec = cells.dataset.spec
        due = spec.clock.release_by(spec.calendar.end(missed[rows]), spec.calendar)
        silent[rows] = due + _longest_delays(cells, column, time).take(cursor.entity[rows]) <= extent.release
    # Without a calendar, an entity whose whole history was withdrawn has no period left for a label to count from.
    return silent if cells.dataset.spec.is_calendar else silent | (is_blank & (since < UNOBSERVED))


def usual_silence(survey: Survey, column: str | None, time: int, periods: int = 0) -> str:
    """A duration that covers the lateness seen by this release time, and so many periods more."""
    spec, (times, slowest) = survey.dataset.spec, survey.slowest(column)
    delay = int(slowest[times <= time][-1:].sum()) * (DAY if spec.clock.by_day else 1)
    if not spec.is_calendar:
        periods = survey.extent(column, time).spacing
    length = delay + int(np.diff(spec.calendar.start(np.array([0, periods])))[0])
    unit, name = (HOUR, "h") if spec.calendar.stamped and length < DAY else (DAY, "d")
    return f"{max(-(-length // unit), 1)}{name}"


def _first_periods(cells: Cells, column: str | None, time: int) -> Array:
    out = np.flatnonzero(cells.first_valued(column) <= time)
    first = np.full(len(cells.entity_rows) - 1, UNOBSERVED)
    np.minimum.at(first, cells.entity_of_cell[out], cells.period[out])
    return first


def _longest_delays(cells: Cells, column: str | None, time: int) -> Array:
    first, delay, is_history = delays(cells, column)
    longest = np.zeros(len(cells.entity_rows) - 1, np.int64)
    np.maximum.at(longest, cells.entity_of_cell, delay * ((first <= time) & ~is_history))
    return longest
