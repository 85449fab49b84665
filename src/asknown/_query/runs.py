"""Groups readings that see the same past, so that a long stretch of a series is read once for them all."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from asknown._query.axis import is_real
from asknown._query.points import Points
from asknown._query.series import Series
from asknown._storage.arrays import starts
from asknown._storage.sorting import is_sorted, sort_order
from asknown._time.calendar import Calendar
from asknown._time.times import Array


class Runs(NamedTuple):
    """In a run periods never fall, and the last reading sees each point's period, and all before it,
    exactly as that point's own reading does."""

    points: Points
    opens: Array
    order: Array | None
    """Where each of `points` was given; None if it is there still."""

    def as_given(self, values: Array) -> Array:
        if self.order is None:
            return values
        restored = np.empty_like(values)
        restored[self.order] = values
        return restored


def runs(series: Series, points: Points) -> Runs:
    """The points in an order that makes long runs."""
    order = None
    if not is_sorted(columns := [*_sameness(series, points), *_times(series, points), points.period]):
        real = points.period[is_real(points.period)]
        columns[-1] = np.clip(points.period, real.min(initial=0) - 1, real.max(initial=0) + 1)
        points = points.take(order := sort_order(columns, len(points)))

    period, opens = points.period, starts(_sameness(series, points), len(points))
    opens[1:] |= period[1:] < period[:-1]
    for source in series.sources if series.steady and not points.readings.at_one_time else ():
        cursor = points.readings.cursor(source)
        if not (moves_on := cursor.time[1:] != cursor.time[:-1]).any():
            continue
        disturbed = cursor.cells.disturbances.last_at_most(cursor.entity, cursor.time)
        awaited = np.maximum(cursor.cells.cell_of_row.take(points.readings.frontier(source)) + 1, cursor.low)
        finest = _finest_period(series, source.dataset.spec.calendar, period)
        awaits_more = (awaited < cursor.high) & (cursor.cells.period.take(awaited) <= finest)
        opens[1:] |= (disturbed[1:] != disturbed[:-1]) | (moves_on & awaits_more[:-1])
        opens[1:] |= cursor.time[1:] < cursor.time[:-1]
    return Runs(points, opens, order)


def _sameness(series: Series, points: Points) -> list[Array]:
    """What all the readings of a run share."""
    readings = points.readings
    same = [readings.cursor(source).entity for source in series.sources]
    if series.steady or readings.at_one_time:
        return same
    now = [readings.now(source, series.axis.calendar) for source in series.sources]
    return [*same, *_times(series, points), *now]


def _times(series: Series, points: Points) -> list[Array]:
    readings = points.readings
    return [] if readings.at_one_time else [readings.cursor(source).time for source in series.sources]


def _finest_period(series: Series, stored: Calendar, period: Array) -> Array:
    """The last stored period inside each of the series' periods, which may be resampled."""
    return (
        period if stored.unit == series.axis.calendar.unit else stored.inside(series.axis.calendar, period)[1]
    )
