"""Series that have a value even where their columns have none, and so must not hold the anchor back."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np

from asknown._query.evaluate.questions import HasValue, Kept, Overdue, Question
from asknown._query.evaluate.series import Derived, Series, retreat
from asknown._query.fetch.axis import is_real
from asknown._query.fetch.cells import NO_PERIOD
from asknown._query.fetch.points import Points
from asknown._query.fetch.readings import Readings, Selection
from asknown._query.fetch.stored import StoredColumn
from asknown._query.fetch.survey import Survey
from asknown._query.values import Values, aligned
from asknown._time.times import Array


@dataclass(eq=False)
class Filled(Derived):
    """It keeps each period that one of its `parts` keeps, and each that none has though it is overdue.

    So a value that is merely late is waited for, and one that never came is filled.
    """

    parts: tuple[Series, ...]
    columns: tuple[StoredColumn, ...]
    surveys: Mapping[Selection, Survey]

    def newest(self, readings: Readings, upper: Array | None) -> Points:
        valued = reduce(np.maximum, (part.newest(readings, upper).period for part in self.parts))
        upper = readings.own_period(self.axis.calendar) if upper is None else upper
        bound = np.minimum(self._last_overdue(readings), upper)
        period = valued.copy()
        if len(rows := np.flatnonzero(bound > valued)):

            def search(readings: Readings, upper: Array) -> Points:
                return Points(readings, self.axis.nearest(readings, upper, -1))

            found = search(readings.take(rows), bound[rows])
            found = retreat(found, search, lambda points: points.period - ~self.ask(Kept(), points))
            period[rows] = np.maximum(found.period, valued[rows])
        return Points(readings, period)

    def _values(self, points: Points) -> Values:
        return self.operand.values(points)

    def _ask(self, question: Question, points: Points) -> Array:
        if not isinstance(question, HasValue):
            return self.operand.ask(question, points)
        kept = reduce(np.logical_or, aligned(*(part.ask(question, points) for part in self.parts)))
        if not isinstance(question, Kept):
            return kept
        if points.readings.outcomes:  # a label has its own rule for when to give a period up
            return is_real(points.period)
        overdue = _Overdue(self)
        lapsed = (
            each for part in self.parts for each in (part.ask(overdue, points), ~part.ask(HasValue(), points))
        )
        return np.logical_or(*aligned(kept, reduce(np.logical_and, aligned(*lapsed)))) & is_real(
            points.period
        )

    def _last_overdue(self, readings: Readings) -> Array:
        found = []
        for column in self.columns:
            stored, period = column.source.dataset.spec.calendar, self.last_overdue(column, readings)
            is_coarser = stored.unit != self.axis.calendar.unit
            found.append(
                np.where(is_real(period), self.axis.calendar.containing(stored, period), period)
                if is_coarser
                else period
            )
        return reduce(np.minimum, found)

    def last_overdue(self, column: StoredColumn, readings: Readings) -> Array:
        """The newest period that ended longer ago than any first release of the column had taken by then."""

        def compute() -> Array:
            spec, time = column.source.dataset.spec, readings.cursor(column.source).time
            times, slowest = self.surveys[column.source].slowest(column.name)
            place = np.searchsorted(times, time, "right")
            due = time - np.append(0, slowest).take(place) - 1
            period = spec.calendar.period_holding(spec.clock.times(due))
            period = period - (spec.clock.release_by(spec.calendar.end(period), spec.calendar) > due)
            return np.where(place > 0, period, NO_PERIOD)

        return readings.remembered(("overdue", *column), compute)


@dataclass(frozen=True)
class _Overdue(Overdue):
    series: Filled

    def of_cell(self, column: StoredColumn, points: Points) -> Array:
        return points.period <= self.series.last_overdue(column, points.readings)
