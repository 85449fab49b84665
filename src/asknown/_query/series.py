"""A series bound to its datasets: a value for each entity and period, in any vintage."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from asknown._query.axis import Axis, is_real
from asknown._query.cells import NO_PERIOD
from asknown._query.points import Found, Points
from asknown._query.readings import Readings, Selection
from asknown._query.values import Values
from asknown._time.times import Array

if TYPE_CHECKING:
    from asknown._query.questions import Question

_COMPARED_ANCHORS = 8


@dataclass(eq=False)
class Series:
    type: str
    axis: Axis
    sources: tuple[Selection, ...]
    steady: bool
    """Whether a period's value can change only through a release for that period or an earlier one."""

    def values(self, points: Points) -> Values:
        return points.remembered(self, lambda: self._values(points))

    def ask(self, question: Question, points: Points) -> Array:
        """A fact about the cells behind each value."""
        return points.remembered((self, question), lambda: self._ask(question, points))

    def anchor(self, readings: Readings) -> Points:
        return readings.remembered(self, lambda: self.newest(readings, None))

    def newest(self, readings: Readings, upper: Array | None) -> Points:
        """The newest period kept, at or before `upper` or else the decision's own."""
        raise NotImplementedError

    def _values(self, points: Points) -> Values:
        raise NotImplementedError

    def _ask(self, question: Question, points: Points) -> Array:
        raise NotImplementedError


@dataclass(eq=False)
class Stored(Series):
    column: str | None
    """With none, true for each observation, record or event."""

    @property
    def source(self) -> Selection:
        return self.sources[0]

    @property
    def telling(self) -> str | None:
        """The column that must have a value for a period to count. A record counts even with nulls."""
        return None if self.axis.frequency == "records" else self.column

    def has_value(self, points: Points) -> Array:
        return points.readings.cursor(self.source).cells.holds(self.telling, points.row(self.source))

    def newest(self, readings: Readings, upper: Array | None) -> Points:
        cursor = readings.cursor(self.source)

        def begun() -> Array:
            row = readings.frontier(self.source)
            if readings.by_decision and not cursor.cells.runs_ahead:
                return row
            return cursor.up_to(readings.own_period(self.axis.calendar), row)

        def anchor() -> Points:
            """Columns that turn out to have the same anchors share every lookup that starts from them."""
            row = cursor.valued(self.telling, readings.remembered(("begun", self.source), begun))
            known: list[Points] = readings.remembered(("anchors", self.source), list)
            for points in known:
                if np.array_equal(points.row(self.source), row):
                    return points
            known[:] = Found(readings, self.source, row), *known[:_COMPARED_ANCHORS]
            return known[0]

        if upper is not None:
            return Found(readings, self.source, cursor.newest(self.telling, upper))
        return readings.remembered(("anchor", self.source, cursor.cells.pattern(self.telling)), anchor)

    def _values(self, points: Points) -> Values:
        if self.column is None:
            return np.where(self.has_value(points), 1.0, np.nan)
        return points.readings.cursor(self.source).cells.values(self.column, points.row(self.source))

    def _ask(self, question: Question, points: Points) -> Array:
        return question.of_cell(self, points)


@dataclass(eq=False)
class Derived(Series):
    """A series with its operand's periods."""

    operand: Series

    @classmethod
    def of(cls, operand: Series, *fields: Any, **unlike: Any) -> Self:
        """Like the operand, but for what is given by name."""
        series = cls(operand.type, operand.axis, operand.sources, operand.steady, operand, *fields)
        return replace(series, **unlike) if unlike else series

    def newest(self, readings: Readings, upper: Array | None) -> Points:
        return self.operand.newest(readings, upper)


@dataclass(eq=False)
class Answers(Derived):
    """The answers to a question as a series, so that a window can go over them."""

    question: Question

    @classmethod
    def to(cls, question: Question, series: Series) -> Answers:
        return cls.of(series, question, type="float", steady=series.steady and question.steady)

    def values(self, points: Points) -> Values:
        return self.operand.ask(self.question, points).astype(np.float64, copy=False)


def retreat(
    found: Points, search: Callable[[Readings, Array], Points], next_upper: Callable[[Points], Array]
) -> Points:
    """Searches again below each period that is not kept.

    `next_upper` gives a period that is kept unchanged, and for any other a lower bound to search from.
    """
    period, trying, candidates = None, np.arange(len(found)), found
    while True:
        upper = next_upper(candidates)
        again = np.flatnonzero(is_real(candidates.period) & (upper != candidates.period))
        if not len(again):
            return found if period is None else Points(found.readings, period)
        period, trying = found.period.copy() if period is None else period, trying[again]
        candidates = search(found.readings.take(trying), np.maximum(upper[again], NO_PERIOD))
        period[trying] = candidates.period
