"""Facts about the cells behind a value. Each operator passes a question on, and combines the answers.

Times are floats here: days, or UTC microseconds where `as_instant`. Infinity is "not yet".
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from asknown._query.fetch.axis import Axis, Observations, is_real
from asknown._query.fetch.cells import UNOBSERVED
from asknown._query.fetch.points import Points
from asknown._query.fetch.readings import Readings, Selection
from asknown._query.fetch.stored import StoredColumn
from asknown._query.fetch.stretches import earlier
from asknown._query.fetch.vintages import opening_stock
from asknown._query.values import aligned
from asknown._storage.dataset import Dataset
from asknown._time.calendar import Calendar
from asknown._time.times import Array


@dataclass(frozen=True)
class Question:
    combine: ClassVar[np.ufunc] = np.maximum
    """How the answers for several cells become one."""
    causal: ClassVar[bool] = True
    """Whether only a release for the period, or for an earlier one, can change the answer."""
    is_yes_or_no: ClassVar[bool] = False

    @property
    def reaches_back(self) -> bool:
        """Whether it is about all the cells that a value reads, or only those of its own period."""
        return False

    @property
    def of_filled(self) -> Question | None:
        """What to ask of an operand that is filled, and so leaves the anchor to the others."""
        return self

    def of_cell(self, column: StoredColumn, points: Points) -> Array:
        raise NotImplementedError

    def across(self, axis: Axis, readings: Readings, first: Array, last: Array, answer: Array) -> Array:
        """The answer, given that it took counting from period `first` to `last` to find the cells."""
        return answer


@dataclass(frozen=True)
class HasValue(Question):
    """Whether every column named has a value."""

    combine = np.minimum
    is_yes_or_no = True

    @property
    def of_filled(self) -> None:
        return None

    def of_cell(self, column: StoredColumn, points: Points) -> Array:
        return column.has_value(points)


@dataclass(frozen=True)
class Kept(HasValue):
    """Whether the period could be an anchor."""


@dataclass(frozen=True)
class AnyValue(Question):
    """Whether any column named has a value."""

    is_yes_or_no = True

    def of_cell(self, column: StoredColumn, points: Points) -> Array:
        return column.has_value(points)


@dataclass(frozen=True)
class NextRelease(Question):
    """The first release after the time of reading. It only guides a search that stops at that time."""

    combine = np.minimum
    causal = False

    def of_cell(self, column: StoredColumn, points: Points) -> Array:
        cells, row = points.readings.cursor(column.source).cells, points.row(column.source)
        return np.where(row < 0, cells.born.take(points.cell(column.source)), cells.superseded.take(row))


@dataclass(frozen=True)
class Begins(Question):
    """The entity's first period with a value or, with `ever`, its first in any release. It may be infinity."""

    ever: bool

    combine = np.minimum

    def of_cell(self, column: StoredColumn, points: Points) -> Array:
        def compute() -> Array:
            cursor = points.readings.cursor(column.source)
            cell = np.where(cursor.low < cursor.high, cursor.low, -1)
            if not self.ever:
                cell = cursor.cells.cell_of_row.take(cursor.seek(column.witness, cell, 1))
            return np.where(cell < 0, np.inf, cursor.cells.period.take(cell))

        return points.readings.remembered((self, *column), compute)


@dataclass(frozen=True)
class OpeningStock(Question):
    """The newest period of a calendar that was already history, all of it, when a column's archive began."""

    calendar: Calendar

    def of_cell(self, column: StoredColumn, points: Points) -> Array:
        cursor, stored = points.readings.cursor(column.source), column.source.dataset.spec.calendar
        newest = opening_stock(cursor.cells, column.witness).take(cursor.entity)
        if stored.unit == self.calendar.unit:
            return newest
        return np.where(is_real(newest), self.calendar.containing(stored, newest + 1) - 1, newest)


@dataclass(frozen=True)
class Overdue(Question):
    """Whether the period should have been out by now, had it any value."""

    combine = np.minimum
    causal = False
    is_yes_or_no = True


@dataclass(frozen=True)
class Changed(Question):
    """When the value was published. A repeat is no change."""

    as_instant: bool
    whole: bool = True

    dates_vintages: ClassVar[bool] = True
    """Whether `nth_release` and `at_age` answer with the time of their vintage, and not that of its cells."""

    @property
    def reaches_back(self) -> bool:
        return self.whole

    def stamp(self, dataset: Dataset, releases: Array) -> Array:
        times = releases.astype(np.float64, copy=False)
        if self.as_instant and dataset.spec.clock.by_day:
            times, finite = times.copy(), np.isfinite(times)
            times[finite] = dataset.spec.clock.instant(times[finite].astype(np.int64))
        return times

    def of_cell(self, column: StoredColumn, points: Points) -> Array:
        return self.stamp(column.source.dataset, self._changed(column, points))

    def across(self, axis: Axis, readings: Readings, first: Array, last: Array, answer: Array) -> Array:
        if isinstance(axis, Observations):
            for source in axis.sources:
                answer = np.maximum(
                    answer, self.stamp(source.dataset, axis.reshuffled(source, readings, first, last))
                )
        return answer

    def _changed(self, column: StoredColumn, points: Points) -> Array:
        cells, row = points.readings.cursor(column.source).cells, points.row(column.source)
        changed = cells.changed_at(column.name).take(row)
        return changed if column.witness else np.maximum(changed, cells.changed_at(None).take(row))


@dataclass(frozen=True)
class ChangedIn(Changed):
    """When one source last changed the value, as that source's releases are stored."""

    source: Selection | None = None

    dates_vintages = False

    def of_cell(self, column: StoredColumn, points: Points) -> Array:
        return (
            super().of_cell(column, points) if column.source is self.source else np.full(len(points), -np.inf)
        )

    def across(self, axis: Axis, readings: Readings, first: Array, last: Array, answer: Array) -> Array:
        if isinstance(axis, Observations) and self.source in axis.sources:
            assert self.source is not None
            return np.maximum(answer, axis.reshuffled(self.source, readings, first, last))
        return answer


@dataclass(frozen=True)
class Resolved(Changed):
    """Since when the value, or the lack of one, has been published."""

    is_patient: bool = True
    """Whether what is lacking may yet come. If not, the label's own wait says when it is given up."""
    awaits_cells: bool = True

    causal = False

    @property
    def of_filled(self) -> Question:
        """A value that may never come is not waited for, or only the entities that have one would get a label."""
        return replace(self, awaits_cells=False)

    @property
    def not_yet(self) -> float:
        """The answer for something that has not come."""
        return np.inf if self.is_patient else -np.inf

    def of_cell(self, column: StoredColumn, points: Points) -> Array:
        times = self._changed(column, points)
        if (
            self.is_patient
            and self.awaits_cells
            and len(lacking := np.flatnonzero(~column.has_value(points)))
        ):
            times[lacking] = np.maximum(times[lacking], self._given_up(column, points.take(lacking)))
        return self.stamp(column.source.dataset, times)

    def across(self, axis: Axis, readings: Readings, first: Array, last: Array, answer: Array) -> Array:
        answer = super().across(axis, readings, first, last, answer)
        is_awaited = isinstance(axis, Observations) and self.is_patient
        return np.where(last == UNOBSERVED, np.inf, answer) if is_awaited else answer

    def _given_up(self, column: StoredColumn, points: Points) -> Array:
        """When a missing period became a gap."""
        cursor = points.readings.cursor(column.source)
        later = cursor.floor(points.period) + 1
        times = np.where(later < cursor.high, cursor.cells.passed(column.witness).take(later), np.inf)
        return np.where(times <= cursor.time, times, np.inf)


@dataclass(frozen=True)
class Settling(Resolved):
    """Only the part of the wait that `settled` asks for."""

    dates_vintages = False

    def of_cell(self, column: StoredColumn, points: Points) -> Array:
        return np.full(len(points), -np.inf)

    def across(self, axis: Axis, readings: Readings, first: Array, last: Array, answer: Array) -> Array:
        return answer


def counted_back(question: Question, axis: Axis, points: Points, count: int, answer: Array) -> Array:
    """The answer, given that it took counting so many periods back from each point to find the cells."""
    if not isinstance(axis, Observations):
        return answer
    first, last, answer = aligned(
        earlier(axis, points, count, lambda then: then.period), points.period, answer
    )
    readings = points.readings
    if len(answer) < len(points):
        readings = readings.take(np.arange(len(points) - len(answer), len(points)))
    return question.across(axis, readings, first, last, answer)


def first_release_from(dataset: Dataset, times: Array) -> Array:
    index = np.searchsorted(dataset.releases, times)
    return np.where(index < len(dataset.releases), dataset.releases.take(index, mode="clip"), np.inf)
