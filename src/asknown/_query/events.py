"""Windows over an event log.

With readings in order of time, each version of an event counts for one unbroken stretch of them: from
when it is both inside the window and released, until it leaves the window or is superseded.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from asknown._query.axis import SPREAD
from asknown._query.cells import Cells
from asknown._query.questions import Changed, first_release_from
from asknown._query.readings import Points, Readings
from asknown._query.series import Series
from asknown._query.terms import Block, Term
from asknown._query.values import Values, blank, numbers
from asknown._query.windows import Statistics, finish
from asknown._storage.arrays import last_at_most, slices, sort_order, spread, starts
from asknown._time.calendar import Calendar, elapsed
from asknown._time.duration import Duration, duration
from asknown._time.parse import read_time
from asknown._time.times import Array

_LIMB_BITS = 26  # so that 2**27 limbs add up exactly in a float


class Stretches(NamedTuple):
    """Rows, and the readings `order[enter:leave]` for which each counts."""

    order: Array
    rows: Array
    enter: Array
    leave: Array

    def keeping(self, keep: Array) -> Stretches:
        return (
            self if keep.all() else Stretches(self.order, self.rows[keep], self.enter[keep], self.leave[keep])
        )

    def total(self, weights: Array | None = None) -> Array:
        size = len(self.order) + 1
        return np.cumsum(np.bincount(self.enter, weights, size) - np.bincount(self.leave, weights, size))[:-1]

    def pairs(self) -> Iterator[tuple[Array, Array]]:
        """Each reading with each index into `rows` that counts for it."""
        for part in slices(self.leave - self.enter, SPREAD):
            reading, owner = spread(self.enter[part], (self.leave - self.enter)[part])
            yield reading, owner + part.start


@dataclass(eq=False)
class EventWindow(Term):
    series: Series
    length: Duration
    statistic: str
    looks_ahead: bool
    needs_whole_window: bool = True

    def known(self, block: Block, as_instant: bool) -> Array:
        readings, dataset = self._readings(block), self.sources[0].dataset
        cursor, spec = readings.cursor(self.sources[0]), dataset.spec
        cells = cursor.cells
        times = self._complete_at(readings) if self.looks_ahead else np.full(len(block), -np.inf)
        # An event changes a window when it enters, and again when a correction replaces it.
        changes = np.flatnonzero(cells.is_change(None))
        replaced = changes[~cells.opens_cell[changes]]
        rows, changed = (
            np.concatenate([changes, replaced - 1]),
            cells.release[np.concatenate([changes, replaced])],
        )
        matters = cells.has_value(None)[rows]
        if self.looks_ahead:  # what was reported in time came before the window was complete
            matters &= (
                changed > spec.clock.release_by(self._reported(_happened(cells)[rows]), spec.calendar) - 1
            )
        rows, changed = rows[matters], changed[matters]
        for stretches in self._stretches(readings, rows, changed, None):
            for reading, index in stretches.pairs():
                np.maximum.at(
                    times, stretches.order[reading], changed[stretches.rows[index]].astype(np.float64)
                )
        return Changed(as_instant).stamp(dataset, times)

    def _readings(self, block: Block) -> Readings:
        return (
            block.outcome if self.looks_ahead else block.cutoff if block.cutoff.hindsight else block.decision
        )

    def _edges(self, readings: Readings) -> tuple[Array, Array]:
        """The window lies after the first and up to the second."""
        position = readings.decision(self.series.axis.calendar)
        now = elapsed(position)
        other = self.series.axis.calendar.add(now, self.length, 1 if self.looks_ahead else -1) - (
            now - position
        )
        return (position, other) if self.looks_ahead else (other, position)

    def _reported(self, ends: Array) -> Array:
        return self.series.axis.calendar.add(
            ends, duration(self.sources[0].dataset.spec.reported_within or "")
        )

    def _complete_at(self, readings: Readings) -> Array:
        dataset = self.sources[0].dataset
        due = dataset.spec.clock.release_by(
            self._reported(elapsed(self._edges(readings)[1])), dataset.spec.calendar
        )
        complete = first_release_from(dataset, due)
        return np.where(complete <= readings.cursor(self.sources[0]).time, complete, np.inf)

    def _values(self, block: Block) -> Values:
        readings, source = self._readings(block), self.sources[0]
        cursor, dataset = readings.cursor(source), source.dataset
        cells = cursor.cells
        rows = np.flatnonzero(cells.has_value(None))
        names = {"count", {"mean": "sum", "any": "sum"}.get(self.statistic, self.statistic)}
        statistics = {name: np.empty(len(block)) for name in names}
        for stretches in self._stretches(readings, rows, cells.release[rows], cells.superseded[rows]):
            points = Points(readings, stretches.rows)
            points.remember(("row", source), rows[stretches.rows])
            values = numbers(self.series.values(points))
            present = ~np.isnan(values)
            for name, statistic in _statistics(stretches.keeping(present), values[present], names).items():
                statistics[name][stretches.order] = statistic
        if self.statistic == "any":
            values = (statistics["sum"] > 0).astype(np.float64)
        else:
            values = finish(statistics, self.statistic, 0)
        if not self.needs_whole_window:
            return values
        begun = elapsed(self._edges(readings)[0]) >= _since(dataset.spec.since, self.series.axis.calendar)
        opened = cursor.time >= (dataset.release_range[0] if dataset.release_range else cells.never)
        return blank(values, ~(begun & opened))

    def _stretches(
        self, readings: Readings, rows: Array, begins: Array, ends: Array | None
    ) -> Iterator[Stretches]:
        """`Stretches.rows` index `rows`, which count from release `begins` until release `ends`."""
        cursor = readings.cursor(self.sources[0])
        cells = cursor.cells
        after, through = self._edges(readings)
        entity, happened = cells.entity_of_row[rows], _happened(cells)[rows]
        for order in self._orders(readings):
            offsets = np.searchsorted(cursor.entity[order], np.arange(len(cells.entity_rows)))
            high, time = offsets[1:].take(entity), cursor.time[order]
            enter = last_at_most(through[order], offsets.take(entity), high, happened - 1) + 1
            index = np.flatnonzero(
                np.append(after[order], 0).take(enter) < np.where(enter < high, happened, -(2**62))
            )
            enter = enter[index]
            leave = last_at_most(after[order], enter + 1, high[index], happened[index] - 1) + 1
            late = np.flatnonzero(time.take(enter) < begins[index])
            enter[late] = last_at_most(time, enter[late], leave[late], begins[index[late]] - 1) + 1
            if ends is not None:
                cut = np.flatnonzero(time.take(leave - 1) >= ends[index])
                leave[cut] = last_at_most(time, enter[cut], leave[cut], ends[index[cut]] - 1) + 1
            yield Stretches(order, index, enter, leave).keeping(enter < leave)

    def _orders(self, readings: Readings) -> list[Array]:
        """Groups of readings, each in an order in which an entity's windows and cutoffs never move back."""
        cursor, (after, through) = readings.cursor(self.sources[0]), self._edges(readings)
        position = readings.decision(self.series.axis.calendar)
        order = sort_order([cursor.entity, position, cursor.time], len(readings))
        same_entity = ~starts([cursor.entity[order]], len(order))[1:]

        def falls(*columns: Array) -> bool:
            return any((same_entity & (np.diff(column[order]) < 0)).any() for column in columns)

        apart = [cursor.time] if falls(cursor.time) else []
        if falls(after, through):  # months and changes of clocks make windows of a few lengths
            apart.append(through - after)
        if not apart:
            return [order]
        order = order[sort_order([column[order] for column in apart], len(order))]
        return np.split(order, np.flatnonzero(starts((column[order] for column in apart), len(order)))[1:])


def _happened(cells: Cells) -> Array:
    calendar = cells.dataset.spec.calendar
    return cells.remembered("happened", lambda: calendar.start(calendar.period_of(cells.observed_of_row)))


def _since(text: str | None, calendar: Calendar) -> int:
    return int(calendar.beginning(read_time(text, "since"))[0])


def _statistics(stretches: Stretches, values: Array, names: set[str]) -> Statistics:
    found = {"count": stretches.total().astype(np.float64)}
    if "sum" in names:
        found["sum"] = _exact_total(stretches, values)
    for name, combine in (("min", np.fmin), ("max", np.fmax)):
        if name in names:
            found[name] = np.full(len(stretches.order), np.nan)
            for reading, index in stretches.pairs():
                combine.at(found[name], reading, values[index])
    if "std" in names:
        mean, squares = _exact_total(stretches, values) / found["count"], np.zeros(len(stretches.order))
        for reading, index in stretches.pairs():
            np.add.at(squares, reading, (values[index] - mean[reading]) ** 2)
        found["std"] = np.sqrt(squares / (found["count"] - 1))
    return found


def _exact_total(stretches: Stretches, values: Array) -> Array:
    """Adds and takes away in fixed point, so an event that has left a window leaves no rounding behind."""
    infinite = np.isinf(values)
    rest = np.where(infinite, 0, values)
    total = np.zeros(len(stretches.order))
    if infinite.any():
        total[stretches.total(infinite) > 0] = np.nan
    while (largest := np.abs(rest).max(initial=0)) >= 2.0**-1014:
        unit = 2.0 ** ((int(np.frexp(largest)[1]) - 1) // _LIMB_BITS * _LIMB_BITS)
        limbs = np.trunc(rest / unit)
        rest -= limbs * unit
        total += stretches.total(limbs) * unit
    return total
