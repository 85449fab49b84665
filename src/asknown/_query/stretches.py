"""Statistics over the events that count for each reading.

With readings in order of time, each version of an event counts for one unbroken stretch of them: from
when it is both inside the window and released, until it leaves the window or is superseded.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from asknown._query.axis import SPREAD
from asknown._query.cells import Cells
from asknown._query.cursor import Cursor
from asknown._query.sliding import Statistics
from asknown._storage.arrays import last_at_most, slices, sort_order, spread, starts
from asknown._time.times import Array

_LIMB_BITS = 26  # so that 2**27 limbs add up exactly in a float


class Versions(NamedTuple):
    """Rows in order of entity and of when they happened, each in force from one release until another."""

    rows: Array
    offsets: Array
    happened: Array
    begins: Array
    ends: Array | None

    @classmethod
    def of(cls, cells: Cells, rows: Array | None, begins: Array, ends: Array | None) -> Versions:
        """`rows` are in their stored order; None is all of them."""
        calendar = cells.dataset.spec.calendar
        observed = cells.observed_of_row if rows is None else cells.observed_of_row.take(rows)
        happened = observed if calendar.stamped else calendar.start(calendar.period_of(observed))
        rows = np.arange(len(cells)) if rows is None else rows
        offsets = np.searchsorted(rows, cells.entity_rows)
        if np.isin(np.flatnonzero(happened[1:] < happened[:-1]) + 1, offsets).all():
            return cls(rows, offsets, happened, begins, ends)
        order = sort_order([cells.entity_of_row.take(rows), happened], len(rows))
        return cls(
            rows[order], offsets, happened[order], begins[order], None if ends is None else ends[order]
        )


class Stretches(NamedTuple):
    """For each version, the readings `order[enter:leave]` for which it counts."""

    order: Array
    enter: Array
    leave: Array

    def total(self, weights: Array | None = None) -> Array:
        size = len(self.order) + 1
        return np.cumsum(np.bincount(self.enter, weights, size) - np.bincount(self.leave, weights, size))[:-1]

    def pairs(self) -> Iterator[tuple[Array, Array]]:
        """Each reading with each version that counts for it."""
        lengths = self.leave - self.enter
        for part in slices(lengths, SPREAD):
            reading, owner = spread(self.enter[part], lengths[part])
            yield reading, owner + part.start


def stretches(versions: Versions, cursor: Cursor, after: Array, through: Array) -> Iterator[Stretches]:
    """For the windows that lie after `after` and up to `through`."""
    for order in _orders(cursor, after, through):
        entity, time = (
            cursor.entity.take(order),
            np.append(cursor.time.take(order), np.int64(cursor.cells.never)),
        )
        low, high = versions.offsets.take(entity), versions.offsets.take(entity + 1)
        left_behind = last_at_most(versions.happened, low, high, after.take(order)) + 1
        reached = last_at_most(versions.happened, left_behind, high, through.take(order)) + 1
        enter, leave = (_first_past(edges, len(versions.rows)) for edges in (reached, left_behind))
        late = np.flatnonzero((time.take(enter) < versions.begins) & (enter < leave))
        enter[late] = last_at_most(time, enter[late], leave[late], versions.begins[late] - 1) + 1
        if versions.ends is not None:
            cut = np.flatnonzero(versions.ends < cursor.cells.never)
            leave[cut] = last_at_most(time, enter[cut], leave[cut], versions.ends[cut] - 1) + 1
        yield Stretches(order, enter, leave)


def _first_past(edges: Array, count: int) -> Array:
    """For each version, the first reading whose edge lies past it."""
    passed = np.bincount(edges, minlength=count + 1)
    return np.cumsum(passed, out=passed)[:count]


def _orders(cursor: Cursor, after: Array, through: Array) -> list[Array]:
    """Groups of readings, each in an order in which an entity's windows and cutoffs never move back."""
    everything = [cursor.entity, after, through, cursor.time]
    # Folds have cutoffs of their own; months and changes of clocks make windows of a few lengths.
    for apart in ([], [through - after], [through - after, cursor.time]):
        for columns in (everything[:1], everything):
            order = sort_order([*apart, *columns], len(after))
            opens = starts((column.take(order) for column in apart), len(order))
            goes_on = ~(opens | starts([cursor.entity.take(order)], len(order)))[1:]
            if not any((goes_on & (np.diff(column.take(order)) < 0)).any() for column in everything[1:]):
                return np.split(order, np.flatnonzero(opens)[1:])
    raise AssertionError("windows of one length and cutoff always sort")


def statistics(found: Stretches, values: Array, names: Collection[str]) -> Statistics:
    """Nulls are skipped."""
    if (missing := np.isnan(values)).any():
        found, values = (
            found._replace(leave=np.where(missing, found.enter, found.leave)),
            np.where(missing, 0, values),
        )
    result = {}
    if {"count", "std"} & {*names}:
        result["count"] = found.total().astype(np.float64)
    if "sum" in names:
        result["sum"] = _exact_total(found, values)
    for name, combine in (("min", np.fmin), ("max", np.fmax)):
        if name in names:
            result[name] = np.full(len(found.order), np.nan)
            for reading, version in found.pairs():
                combine.at(result[name], reading, values[version])
    if "std" in names:
        mean, squares = _exact_total(found, values) / result["count"], np.zeros(len(found.order))
        for reading, version in found.pairs():
            np.add.at(squares, reading, (values[version] - mean[reading]) ** 2)
        result["std"] = np.sqrt(squares / (result["count"] - 1))
    return result


def _exact_total(found: Stretches, values: Array) -> Array:
    """Adds and takes away in fixed point, so an event that has left a window leaves no rounding behind."""
    total = np.zeros(len(found.order))
    if (infinite := np.isinf(values)).any():
        total[found.total(infinite) > 0] = np.nan
        values = np.where(infinite, 0, values)
    while (largest := max(values.max(initial=0), -values.min(initial=0))) >= 2.0**-1014:
        unit = 2.0 ** ((int(np.frexp(largest)[1]) - 1) // _LIMB_BITS * _LIMB_BITS)
        limbs = values / unit
        np.trunc(limbs, out=limbs)
        limbs *= unit
        total += found.total(limbs)
        values = np.subtract(values, limbs, out=limbs)
    return total
