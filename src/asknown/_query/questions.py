"""Facts about the cells behind a value. Each operator passes a question on, and combines the answers.

Times are floats here: days, or UTC microseconds where `as_instant`. Infinity is "not yet".
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from asknown._query.axis import Axis, Observations
from asknown._query.cells import UNOBSERVED
from asknown._query.points import Points
from asknown._query.readings import Readings, Selection
from asknown._query.series import Stored
from asknown._query.vintages import opening_stock
from asknown._storage.dataset import Dataset
from asknown._storage.snapshots import NEVER
from asknown._time.duration import Duration
from asknown._time.times import Array

if TYPE_CHECKING:
    from asknown._query.operators.nth_release import NthRelease
    from asknown._query.operators.settled import Settled


@dataclass(frozen=True)
class Question:
    combine: ClassVar[np.ufunc] = np.maximum
    steady: ClassVar[bool] = True

    @property
    def reaches_back(self) -> bool:
        """Whether it is about all the cells that a value reads, or only those of its own period."""
        return False

    def of_cell(self, column: Stored, points: Points) -> Array:
        raise NotImplementedError

    def of_settled(self, series: Settled, points: Points) -> Array:
        return series.operand.ask(self, points)

    def of_nth(self, series: NthRelease, points: Points) -> Array:
        return series.operand.ask(self, points)

    def across(self, axis: Axis, readings: Readings, first: Array, last: Array, answer: Array) -> Array:
        """The answer, given that it took counting from period `first` to `last` to find the cells."""
        return answer


@dataclass(frozen=True)
class Held(Question):
    """Whether every column named has a value."""

    combine = np.minimum

    def of_cell(self, column: Stored, points: Points) -> Array:
        return column.has_value(points)


@dataclass(frozen=True)
class Kept(Held):
    """Whether the period could be an anchor."""

    def of_settled(self, series: Settled, points: Points) -> Array:
        return series.operand.ask(self, points) & series.is_settled(points)

    def of_nth(self, series: NthRelease, points: Points) -> Array:
        return series.operand.ask(self, points) & (series.vintage(points) < NEVER)


@dataclass(frozen=True)
class NextRelease(Question):
    """The first release after the time of reading. It only guides a search that stops at that time."""

    combine = np.minimum
    steady = False

    def of_cell(self, column: Stored, points: Points) -> Array:
        cells, row = points.readings.cursor(column.source).cells, points.row(column.source)
        return np.where(row < 0, cells.born.take(points.cell(column.source)), cells.superseded.take(row))


@dataclass(frozen=True)
class PastOpening(Question):
    """Whether the period is newer than the archive's opening stock."""

    def of_cell(self, column: Stored, points: Points) -> Array:
        cursor = points.readings.cursor(column.source)
        return points.period > opening_stock(cursor.cells).take(cursor.entity)


@dataclass(frozen=True, eq=False)
class Lacked(Question):
    """Whether the entity lacks a period that others have published."""

    published: Mapping[Selection, Array]

    __eq__, __hash__ = object.__eq__, object.__hash__

    def of_cell(self, column: Stored, points: Points) -> Array:
        return ~column.has_value(points) & np.isin(points.period, self.published.get(column.source, ()))


@dataclass(frozen=True)
class Changed(Question):
    """When the value was published. A repeat is no change."""

    as_instant: bool
    whole: bool = True

    @property
    def reaches_back(self) -> bool:
        return self.whole

    def stamp(self, dataset: Dataset, releases: Array) -> Array:
        times = releases.astype(np.float64, copy=False)
        if self.as_instant and dataset.spec.clock.by_day:
            times, finite = times.copy(), np.isfinite(times)
            times[finite] = dataset.spec.clock.instant(times[finite].astype(np.int64))
        return times

    def of_cell(self, column: Stored, points: Points) -> Array:
        return self.stamp(column.source.dataset, self._changed(column, points))

    def of_nth(self, series: NthRelease, points: Points) -> Array:
        vintage = series.vintage(points)
        return self.stamp(series.source.dataset, np.where(vintage < NEVER, vintage, -np.inf))

    def across(self, axis: Axis, readings: Readings, first: Array, last: Array, answer: Array) -> Array:
        if isinstance(axis, Observations):
            for source in axis.sources:
                answer = np.maximum(
                    answer, self.stamp(source.dataset, axis.reshuffled(source, readings, first, last))
                )
        return answer

    def _changed(self, column: Stored, points: Points) -> Array:
        cells, row = points.readings.cursor(column.source).cells, points.row(column.source)
        changed = cells.changed_at(column.column).take(row)
        return changed if column.telling else np.maximum(changed, cells.changed_at(None).take(row))


@dataclass(frozen=True)
class Resolved(Changed):
    """Since when the value, or the lack of one, has been published."""

    wait: Duration | None = None

    steady = False

    def of_cell(self, column: Stored, points: Points) -> Array:
        times = self._changed(column, points)
        lacking = np.flatnonzero(~column.has_value(points))
        if len(lacking):
            times[lacking] = np.maximum(times[lacking], self._given_up(column, points.take(lacking)))
        return self.stamp(column.source.dataset, times)

    def of_settled(self, series: Settled, points: Points) -> Array:
        dataset = series.sources[0].dataset
        settles = self.stamp(
            dataset, dataset.spec.clock.release_by(series.settles(points), series.axis.calendar)
        )
        return np.where(
            series.is_settled(points), np.maximum(series.operand.ask(self, points), settles), np.inf
        )

    def of_nth(self, series: NthRelease, points: Points) -> Array:
        operand = series.operand
        published = np.maximum(super().of_nth(series, points), operand.ask(Settling(self.as_instant), points))
        will_come = operand.ask(Held(), points) & operand.ask(PastOpening(), points)
        otherwise = np.where(will_come, np.inf, operand.ask(self, points))
        return np.where(series.vintage(points) < NEVER, published, otherwise)

    def across(self, axis: Axis, readings: Readings, first: Array, last: Array, answer: Array) -> Array:
        answer = super().across(axis, readings, first, last, answer)
        return np.where(last == UNOBSERVED, np.inf, answer) if isinstance(axis, Observations) else answer

    def _given_up(self, column: Stored, points: Points) -> Array:
        """When a missing period became a gap."""
        cursor, dataset = points.readings.cursor(column.source), column.source.dataset
        later = cursor.floor(points.period) + 1
        times = np.where(later < cursor.high, cursor.cells.passed(column.telling).take(later), np.inf)
        if self.wait is not None:
            calendar = dataset.spec.calendar
            due = dataset.spec.clock.release_by(
                calendar.add(calendar.end(points.period), self.wait), calendar
            )
            times = np.minimum(times, first_release_from(dataset, due))
        return np.where(times <= cursor.time, times, np.inf)


@dataclass(frozen=True)
class Settling(Resolved):
    """Only the part of the wait that `settled` asks for."""

    def of_cell(self, column: Stored, points: Points) -> Array:
        return np.full(len(points), -np.inf)

    def across(self, axis: Axis, readings: Readings, first: Array, last: Array, answer: Array) -> Array:
        return answer


def first_release_from(dataset: Dataset, times: Array) -> Array:
    index = np.searchsorted(dataset.releases, times)
    return np.where(index < len(dataset.releases), dataset.releases.take(index, mode="clip"), np.inf)
