"""Windows of time over an event log. Absence means none only where the log is complete."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from asknown._model.nodes import Call
from asknown._query.binder import Binder
from asknown._query.cells import Cells
from asknown._query.points import Points
from asknown._query.questions import Changed, first_release_from
from asknown._query.readings import Readings
from asknown._query.series import Series
from asknown._query.stretches import Versions, statistics, stretches
from asknown._query.terms import Block, Term
from asknown._query.types import statistic_type
from asknown._query.values import Values, blank, numbers
from asknown._query.windows import finish, ingredient
from asknown._storage.dataset import Dataset
from asknown._time.calendar import elapsed
from asknown._time.duration import Duration, duration
from asknown._time.parse import read_time
from asknown._time.times import Array
from asknown.errors import InputError


def bind(binder: Binder, node: Call, series: Series, length: Duration, statistic: str) -> Term:
    if series.axis.frequency != "events":
        raise InputError(
            f"{node}: a window of {length.text!r} is for events, and this is {series.axis.frequency} data. "
            "Give the number of periods."
        )
    if looks_ahead := node.shape == "label":
        binder.surveyed.add(series.sources[0].dataset)
    return EventWindow(statistic_type(statistic), series.sources, series, length, statistic, looks_ahead)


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
        for found in stretches(changes, cursor, after, through):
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
        readings, source = self._readings(block), self.sources[0]
        cursor, (after, through) = readings.cursor(source), self._edges(readings)
        cells, wanted = cursor.cells, ingredient("sum" if self.statistic == "any" else self.statistic)
        versions = cells.remembered("versions", lambda: _versions(cells))
        events = Points(readings, versions.rows)
        rows = versions.rows
        if self.statistic == "any":  # it checks its values, and must not speak of one past the cutoff
            rows = np.where(versions.begins <= cursor.time.max(initial=-cells.never), rows, -1)
        events.remember(("row", source), rows)
        values = numbers(self.series.values(events))
        names = [wanted] if self.statistic in ("sum", "any") else ["count", wanted]
        result = {name: np.empty(len(block)) for name in names}
        for found in readings.remembered(
            ("stretches", source, self.length), lambda: list(stretches(versions, cursor, after, through))
        ):
            for name, statistic in statistics(found, values, names).items():
                result[name][found.order] = statistic
        answer = (result["sum"] > 0) * 1.0 if self.statistic == "any" else finish(result, self.statistic, 0)
        if not self.needs_whole_window:
            return answer
        spec = self.dataset.spec
        return blank(answer, elapsed(after) < spec.calendar.beginning(read_time(spec.since, "since")))

    def _readings(self, block: Block) -> Readings:
        return (
            block.outcome if self.looks_ahead else block.cutoff if block.cutoff.hindsight else block.decision
        )

    def _edges(self, readings: Readings) -> tuple[Array, Array]:
        """The window lies after the first and up to the second."""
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


def _versions(cells: Cells) -> Versions:
    if cells.is_full(None):
        return Versions.of(cells, np.arange(len(cells)), cells.release, replaced=True)
    rows = np.flatnonzero(cells.has_value(None))
    return Versions.of(cells, rows, cells.release[rows], replaced=True)
