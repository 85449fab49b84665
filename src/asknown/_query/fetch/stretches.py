"""Holds a vintage: lays the stretches of it that some points need end to end, so that a lag is a slice.

Readings that see the same past share a stretch, and a revision starts a new one. A stretch begins far enough
before its first point that no lag or window reaches into its neighbour.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from asknown._query.fetch.axis import Axis, is_real
from asknown._query.fetch.points import Points
from asknown._query.fetch.readings import Repeated, Selection
from asknown._query.values import Index, Mask
from asknown._storage.arrays import slices, starts
from asknown._storage.sorting import is_sorted, sort_order
from asknown._time.times import Array

BLOCK = 2**17
"""How many periods are held at once. Their arrays stay in the processor's cache."""


class Held(NamedTuple):
    """One block of stretches, and the points that it answers for."""

    periods: Points
    """The stretches' periods, end to end."""
    points: slice | Array
    """Which of the points these are."""
    place: Index
    """Where each point lies, counted from the end of `periods` like a negative index.

    A lag drops the values at the start that it cannot compute, so arrays over `periods` line up at their ends.
    """


def hold(
    points: Points,
    axis: Axis,
    sources: Sequence[Selection],
    causal: bool,
    back: int | Array,
    ahead: int | Array = 0,
) -> Iterator[Held]:
    """Gives blocks that hold, around each point, so many periods `back` and `ahead` as its own reading sees them.

    Readings at different times share a stretch only if what is read from it is `causal`.
    """
    if not len(points):
        return
    order = None
    if not is_sorted(
        columns := [*in_common(points, axis, sources, causal), *_times(points, sources), points.period]
    ):
        real = points.period[is_real(points.period)]
        columns[-1] = np.clip(points.period, real.min(initial=0) - 1, real.max(initial=0) + 1)
        points = points.take(order := sort_order(columns, len(points)))
        back, ahead = _at(back, order), _at(ahead, order)

    sees_another_past = _sees_another_past(points, axis, sources, causal)
    for numbering in axis.numberings(points, sees_another_past, int(np.max(ahead))):
        own, number = numbering.points, numbering.number
        low, high = number - _at(back, own), number + _at(ahead, own) if np.any(ahead) else number
        # A stretch also ends where the next point needs none of it, and before it outgrows a block.
        apart = sees_another_past[own] | starts([number >> _longest(back, ahead).bit_length()], len(number))
        apart[1:] |= (low[1:] - high[:-1] > 1) | (number[1:] < number[:-1])
        first = np.flatnonzero(apart)
        stop = np.append(first[1:], len(number))
        low = np.minimum.reduceat(low, first) if np.ndim(back) else low[first]
        sizes = (np.maximum.reduceat(high, first) if np.ndim(ahead) else high[stop - 1]) + 1 - low
        for block in slices(sizes, BLOCK):
            last, ends = stop[block] - 1, np.cumsum(sizes[block])
            readings = Repeated(points.readings.take(last + own.start), sizes[block])
            place = (ends - sizes[block] - low[block] - ends[-1]).repeat(stop[block] - first[block])
            place += number[first[block.start] : last[-1] + 1]
            answered = slice(own.start + first[block.start], own.start + last[-1] + 1)
            periods = numbering.lay(readings, last, low[block])
            yield Held(periods, answered if order is None else order[answered], place)


def earlier[T](axis: Axis, points: Points, count: int, read: Callable[[Points], T]) -> T:
    """Calls `read` for the periods that lie `count` before the points. It gives an array, or a tuple of them."""
    if points.consecutive_on != axis:
        return read(axis.step(points, -count))
    found = read(points)
    if isinstance(found, tuple):
        return tuple(part[: len(part) - count] for part in found)  # type: ignore[return-value]
    return found[: len(found) - count]  # type: ignore[index, arg-type]


def is_worth_holding(points: Points, sources: Sequence[Selection], offsets: int) -> bool:
    """Whether held stretches would take fewer lookups than fetching each offset for each point.

    Bit k of `offsets` is set if the period k before each point is needed. On heavily revised data each point
    has a stretch of its own, and then a few offsets are cheaper than all the periods that they span.
    """
    count, span = offsets.bit_count(), offsets.bit_length()
    if count <= _FEW_OFFSETS:
        return False
    if count > _MANY_OFFSETS:
        return True
    stretches = periods = 0
    for cells in (points.readings.cursor(source).cells for source in sources):
        stretches += len(cells.entity_rows) + (0 if points.readings.at_one_time else len(cells.revised))
        periods = max(periods, len(cells))
    held = min(len(points) * span, periods + stretches * span)
    return held + _FEW_OFFSETS * len(points) < count * len(points)


# Finding the stretches costs about as much as fetching a few offsets. Many would not fit the memory.
_FEW_OFFSETS, _MANY_OFFSETS = 4, 24


def _at(counts: int | Array, index: Index | slice) -> int | Array:
    return counts if isinstance(counts, int) else counts[index]


def _longest(back: int | Array, ahead: int | Array) -> int:
    return max(BLOCK, 8 * int(np.max(back) + np.max(ahead)))


def _sees_another_past(points: Points, axis: Axis, sources: Sequence[Selection], causal: bool) -> Mask:
    """Marks the points that cannot share a stretch with the point before them.

    They cannot if a release between the two readings changed the earlier point's period, or one before it.
    """
    readings, period = points.readings, points.period
    differs = starts(in_common(points, axis, sources, causal), len(points))
    differs[1:] |= period[1:] < period[:-1]
    for source in sources if causal and not readings.at_one_time else ():
        cursor, stored = readings.cursor(source), source.dataset.spec.calendar
        cells, moves_on = cursor.cells, cursor.time[1:] != cursor.time[:-1]
        if len(cells.revision_times.values):
            revision = cells.revision_times.last_at_most(cursor.entity, cursor.time)
            differs[1:] |= revision[1:] != revision[:-1]
        # The next period to be published is no revision, but it is news to a point that lies at or past it.
        awaited = np.maximum(cells.cell_of_row.take(readings.frontier(source)) + 1, cursor.low)
        finest = stored.last_inside(axis.calendar, period)
        awaits_more = (awaited < cursor.high) & (cells.period.take(awaited) <= finest)
        differs[1:] |= (moves_on & awaits_more[:-1]) | (cursor.time[1:] < cursor.time[:-1])
    return differs


def in_common(points: Points, axis: Axis, sources: Sequence[Selection], causal: bool) -> list[Array]:
    """Gives the columns in which all the readings of a stretch must be equal."""
    readings = points.readings
    entities = [readings.cursor(source).entity for source in sources]
    if causal or readings.at_one_time:
        return entities
    return [*entities, *_times(points, sources), *(readings.now(source, axis.calendar) for source in sources)]


def _times(points: Points, sources: Sequence[Selection]) -> list[Array]:
    readings = points.readings
    return [] if readings.at_one_time else [readings.cursor(source).time for source in sources]
