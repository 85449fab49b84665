"""Groups readings that see the same past, so that a long stretch of a series is read once for them all."""

from __future__ import annotations

import numpy as np

from asknown._query.axis import is_real
from asknown._query.readings import Points
from asknown._query.series import Series
from asknown._storage.arrays import last_at_most, sort_order, starts
from asknown._time.calendar import Calendar
from asknown._time.times import Array


def runs(series: Series, points: Points) -> tuple[Array, Array]:
    """An order of the points, and where in it each run opens.

    In a run periods never fall, and the last reading sees each point's period, and all before it,
    exactly as that point's own reading does.
    """
    readings, length = points.readings, len(points)
    cursors = [readings.cursor(source) for source in series.sources]
    same = [cursor.entity for cursor in cursors]
    if not series.steady:
        same += [cursor.time for cursor in cursors]
        same += [readings.now(source, series.axis.calendar) for source in series.sources]
    real = points.period[is_real(points.period)]
    compact_period = np.clip(points.period, real.min(initial=0) - 1, real.max(initial=0) + 1)
    order = sort_order([*same, *(cursor.time for cursor in cursors if series.steady), compact_period], length)

    period = points.period.take(order)
    opens = starts((column.take(order) for column in same), length)
    opens[1:] |= period[1:] < period[:-1]
    for source, unsorted in zip(series.sources, cursors, strict=True) if series.steady else ():
        cursor = unsorted.take(order)
        if not (moves_on := cursor.time[1:] != cursor.time[:-1]).any():
            continue
        offsets, times = cursor.cells.disturbances
        disturbed = last_at_most(times, offsets[cursor.entity], offsets[cursor.entity + 1], cursor.time)
        cell = cursor.floor(_finest_period(series, source.dataset.spec.calendar, period))
        awaits_more = (cell >= cursor.low) & (cursor.cells.first_row.take(cell) > cursor.frontier(None))
        opens[1:] |= (disturbed[1:] != disturbed[:-1]) | (moves_on & awaits_more[:-1])
        opens[1:] |= cursor.time[1:] < cursor.time[:-1]
    return order, opens


def _finest_period(series: Series, stored: Calendar, period: Array) -> Array:
    """The last stored period inside each of the series' periods, which may be resampled."""
    return (
        period if stored.unit == series.axis.calendar.unit else stored.inside(series.axis.calendar, period)[1]
    )
