"""Windows of time over an event log. Absence means none only where the log is complete."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from asknown._query.evaluate.event_windows import EventValues, EventWindows
from asknown._query.evaluate.questions import Changed, first_release_from
from asknown._query.evaluate.series import Series
from asknown._query.evaluate.statistics import STATISTICS
from asknown._query.evaluate.terms import Block, Term, leaves
from asknown._query.fetch.cells import Cells
from asknown._query.fetch.event_ranges import Ranges, Versions, ranges_of
from asknown._query.fetch.points import Points
from asknown._query.fetch.readings import Readings
from asknown._query.values import Values, blank
from asknown._storage.dataset import Dataset
from asknown._time.calendar import elapsed
from asknown._time.duration import Duration, duration
from asknown._time.parse import read_time
from asknown._time.times import Array


@dataclass(eq=False)
class EventWindow(Term):
    series: Series
    length: Duration
    statistic: str
    looks_ahead: bool
    needs_whole_window: bool = True

    @property
    def dataset(self) -> Dataset:
        return self.sources[0].dataset

    def known(self, block: Block, as_instant: bool) -> Array:
        readings = self._readings(block)
        cursor, (after, through) = readings.cursor(self.sources[0]), self._edges(readings)
        times = np.full(len(block), -np.inf)
        if self.looks_ahead:
            complete = first_release_from(self.dataset, self._reported_by(elapsed(through)))
            times = np.where(complete <= cursor.time, complete, np.inf)
        changes = self._changes(cursor.cells)
        for found in ranges_of(changes, cursor, after, through):
            changed = found.extreme(np.fmax, changes.begins.astype(np.float64))
            times[found.order] = np.fmax(times[found.order], changed)
        return Changed(as_instant).stamp(self.dataset, times)

    def _changes(self, cells: Cells) -> Versions:
        """An event changes a window when it enters, and again when a correction replaces it."""
        calendar, changes = self.dataset.spec.calendar, np.flatnonzero(cells.is_change(None))
        replacing = changes[~cells.opens_cell[changes]]
        rows, changed = (
            np.concatenate([changes, replacing - 1]),
            cells.release[np.concatenate([changes, replacing])],
        )
        matters = cells.has_value(None)[rows]
        if self.looks_ahead:  # what was reported in time came before the window was complete
            matters &= changed >= self._reported_by(
                calendar.start(calendar.period_of(cells.observed_of_row[rows]))
            )
        order = np.flatnonzero(matters)[np.argsort(rows[matters], kind="stable")]
        return Versions.of(cells, rows[order], changed[order], replaced=False)

    def _values(self, block: Block) -> Values:
        readings = self._readings(block)
        answer = STATISTICS[self.statistic].of(self._windows(readings))
        if not self.needs_whole_window:
            return answer
        spec = self.dataset.spec
        since = spec.calendar.beginning(read_time(spec.since, "since"))
        return blank(answer, elapsed(self._edges(readings)[0]) < since)

    def _windows(self, readings: Readings) -> EventWindows:
        """Only the newest operand's running sums are kept, since each has several as long as the log."""
        kept: dict[object, Any] = readings.remembered(("operand", self.sources[0]), dict)
        if self.series not in kept:
            kept.clear()
            kept[self.series] = EventValues(self._operand(readings))
        if self.length not in kept:
            kept[self.length] = EventWindows(kept[self.series], self._ranges(readings), len(readings))
        return kept[self.length]

    def _operand(self, readings: Readings) -> Values:
        source = self.sources[0]
        cursor = readings.cursor(source)
        versions = _versions(cursor.cells)
        rows = versions.rows
        if self.statistic == "any":  # it checks its values, and must not speak of one past the cutoff
            rows = np.where(versions.begins <= cursor.time.max(initial=-cursor.cells.never), rows, -1)
        events = Points(readings, rows)
        events.remember(("row", source), rows)
        return self.series.values(events)

    def _ranges(self, readings: Readings) -> list[Ranges]:
        cursor = readings.cursor(self.sources[0])
        return readings.remembered(
            ("ranges", self.sources[0], self.length),
            lambda: list(ranges_of(_versions(cursor.cells), cursor, *self._edges(readings))),
        )

    def _readings(self, block: Block) -> Readings:
        return (
            block.outcome if self.looks_ahead else block.cutoff if block.cutoff.hindsight else block.decision
        )

    def _edges(self, readings: Readings) -> tuple[Array, Array]:
        """The window lies after the first and up to the second."""
        key = "edges", self.sources[0], self.length
        return readings.remembered(key, lambda: self._find_edges(readings))

    def _find_edges(self, readings: Readings) -> tuple[Array, Array]:
        calendar = self.dataset.spec.calendar
        position = readings.decision(calendar)
        now = elapsed(position)
        other = calendar.add(now, self.length, 1 if self.looks_ahead else -1) - (now - position)
        return (
            (position, np.maximum(other, position))
            if self.looks_ahead
            else (np.minimum(other, position), position)
        )

    def _reported_by(self, ends: Array) -> Array:
        spec = self.dataset.spec
        return spec.clock.release_by(
            spec.calendar.add(ends, duration(spec.reported_within or "")), spec.calendar
        )


def evaluate_by_operand(terms: Iterable[Term], block: Block) -> None:
    """Evaluates the event windows among these terms an operand at a time, so that they share its sums."""
    windows = [leaf for term in terms for leaf in leaves(term) if isinstance(leaf, EventWindow)]
    for window in sorted(windows, key=lambda window: id(window.series)):
        window.values(block)


def _versions(cells: Cells) -> Versions:
    def compute() -> Versions:
        if cells.is_full(None):
            return Versions.of(cells, np.arange(len(cells)), cells.release, replaced=True)
        rows = np.flatnonzero(cells.has_value(None))
        return Versions.of(cells, rows, cells.release[rows], replaced=True)

    return cells.remembered("versions", compute)
