"""Which versions of a log's events count for each reading.

With readings in order of time, each version of an event counts for one unbroken range of them: from
when it is both inside the window and released, until it leaves the window or is superseded.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from asknown._query.fetch.cells import Cells
from asknown._query.fetch.cursor import Cursor
from asknown._query.fetch.search import SortedGroups
from asknown._storage.arrays import last_at_most, never_falls, starts
from asknown._storage.sorting import sort_order
from asknown._time.times import Array


class Versions(NamedTuple):
    """Rows in order of entity and of when they happened, each in force from one release, and some until another."""

    rows: Array
    happened: SortedGroups
    begins: Array
    ending: Array
    """Which of them end."""
    ends: Array

    @classmethod
    def of(cls, cells: Cells, rows: Array, begins: Array, *, replaced: bool) -> Versions:
        """`rows` are in their stored order. Unless `replaced` by their next release, they never end."""
        calendar = cells.dataset.spec.calendar
        is_all = replaced and len(rows) == len(cells)  # rows that are replaced do not repeat
        observed = cells.observed_of_row if is_all else cells.observed_of_row.take(rows)
        happened = observed if calendar.stamped else calendar.start(calendar.period_of(observed))
        offsets = np.searchsorted(rows, cells.entity_rows)
        if not never_falls(happened, offsets):
            # Days have fewer bits than microseconds, so they sort in fewer passes.
            order = sort_order([cells.entity_of_row.take(rows), observed], len(rows))
            rows, happened, begins, is_all = rows[order], happened[order], begins[order], False
        ending = rows[:0]
        if replaced:
            ending = cells.revised if is_all else np.flatnonzero(cells.superseded.take(rows) < cells.never)
        return cls(
            rows, SortedGroups(happened, offsets), begins, ending, cells.release.take(rows.take(ending) + 1)
        )


class Ranges(NamedTuple):
    """The readings in `order`, and the versions that count for each."""

    order: Array
    low: Array
    high: Array
    """The versions inside each reading's window."""
    absent: Array
    first: Array
    stop: Array
    """Versions that are not in force for the readings `first:stop`, though inside their windows."""
    late: Array
    """The versions that are not yet out for the first reading whose window ends past them."""

    def total(self, running: Array) -> Array:
        """The sum of some integers, given their running sum from 0. That may wrap around, and come out right."""
        found = running.take(self.high) - running.take(self.low)
        if len(self.absent):
            steps = np.zeros(len(self.order) + 1, np.int64)
            absent = running.take(self.absent + 1) - running.take(self.absent)
            np.add.at(steps, self.first, absent)
            np.subtract.at(steps, self.stop, absent)
            found -= np.cumsum(steps)[:-1]
        return found

    def lifetimes(self, count: int) -> tuple[Array, Array]:
        """For each of so many versions, where the range of readings for which it counts starts and stops."""
        enter, leave = (_first_past(edges, count) for edges in (self.high, self.low))
        is_late = self.first == enter.take(self.absent)
        np.maximum.at(enter, self.absent[is_late], self.stop[is_late])
        np.minimum.at(leave, self.absent[~is_late], self.first[~is_late])
        return enter, leave


def ranges_of(
    versions: Versions, cursor: Cursor, after: Array, through: Array, alike: Sequence[Ranges] = ()
) -> Iterator[Ranges]:
    """For the windows that lie after `after` and up to `through`. Any that are `alike` have the same ends."""
    for order in _orders(cursor, after, through):
        entity, time = cursor.entity.take(order), cursor.time.take(order)
        low = versions.happened.last_at_most(entity, after.take(order)) + 1
        if len(alike) == 1 and np.array_equal(alike[0].order, order):
            high, late = alike[0].high, alike[0].late
        else:
            high = versions.happened.last_at_most(entity, through.take(order)) + 1
            first_seen = np.repeat(time, np.diff(high, prepend=0))
            late = np.flatnonzero(first_seen < versions.begins[: len(first_seen)])
        absent = np.concatenate([late, versions.ending])
        first, stop = (np.searchsorted(edges, absent, "right") for edges in (high, low))
        changes = np.concatenate([versions.begins.take(late), versions.ends])
        change = last_at_most(time, first, stop, changes - 1) + 1
        stop[: len(late)], first[len(late) :] = change[: len(late)], change[len(late) :]
        real = np.flatnonzero(first < stop)
        yield Ranges(order, low, high, absent.take(real), first.take(real), stop.take(real), late)


def _first_past(edges: Array, count: int) -> Array:
    """For each version, the first reading whose edge lies past it."""
    passed = np.bincount(edges, minlength=count + 1)
    return np.cumsum(passed[:count])


def _orders(cursor: Cursor, after: Array, through: Array) -> list[Array]:
    """Groups of readings, each in an order in which an entity's windows and cutoffs never move back."""
    everything = [cursor.entity, after, through, cursor.time]
    # Folds have cutoffs of their own; months and changes of clocks make windows of a few lengths.
    for apart in ([], [through - after], [through - after, cursor.time]):
        for columns in (everything[:1], everything):
            order = sort_order([*apart, *columns], len(after))
            first = starts((column.take(order) for column in apart), len(order))
            goes_on = ~(first | starts([cursor.entity.take(order)], len(order)))[1:]
            if not any((goes_on & (np.diff(column.take(order)) < 0)).any() for column in everything[1:]):
                return np.split(order, np.flatnonzero(first)[1:])
    raise AssertionError("windows of one length and cutoff always sort")
