"""Each period's value as it stood a fixed time after the period ended."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from asknown._model.nodes import Call
from asknown._query.bind.binder import Binder, require_dates
from asknown._query.evaluate.questions import AnyValue, Changed, Kept, Question, Resolved, Settling
from asknown._query.evaluate.series import Derived, Series, retreat
from asknown._query.fetch.axis import is_real
from asknown._query.fetch.cells import NO_PERIOD
from asknown._query.fetch.points import Points
from asknown._query.fetch.readings import Readings, Selection
from asknown._query.values import Values, aligned, blank
from asknown._time.duration import DAY, Duration
from asknown._time.times import Array


def bind(binder: Binder, node: Call, age: Duration, mix_vintages: bool | None) -> Series:
    operand = binder.periodic(node)
    require_dates(node, operand)
    return AtAge.of(operand, age, causal=False)


@dataclass(eq=False)
class AtAge(Derived):
    age: Duration

    def vintage(self, source: Selection, points: Points) -> Array:
        """The last release time that counts for each period."""

        def compute() -> Array:
            calendar = self.axis.calendar
            reached = calendar.add(calendar.end(points.period), self.age)
            return source.dataset.spec.clock.release_by(reached, calendar)

        return points.remembered((self, "vintage", source), compute)

    def is_due(self, points: Points) -> Array:
        """Whether the reader sees all the releases that count, so that the value can no longer change."""
        return reduce(
            np.logical_and,
            (self.vintage(source, points) <= points.readings.cursor(source).time for source in self.sources),
        )

    def newest(self, readings: Readings, upper: Array | None) -> Points:
        def next_upper(points: Points) -> Array:
            return np.where(
                self._predates_archive(points), NO_PERIOD, points.period - ~self.ask(Kept(), points)
            )

        calendar = self.axis.calendar
        # A day's releases can be out before that day is over, so the search starts a day early.
        now = reduce(np.minimum, (readings.now(source, calendar) for source in self.sources)) + DAY
        newest_due = calendar.period_at(calendar.latest_before(now, self.age))
        upper = np.minimum(readings.own_period(calendar) if upper is None else upper, newest_due)
        return retreat(self.operand.newest(readings, upper), self.operand.newest, next_upper)

    def _predates_archive(self, points: Points) -> Array:
        """Whether a period reached its age before anything was released. Then so did all the older ones."""
        return reduce(
            np.logical_and,
            (self.vintage(s, points) < (s.dataset.release_range or (np.inf,))[0] for s in self.sources),
        )

    def _then(self, points: Points) -> Points:
        """The same periods, each in its own vintage."""

        def compute() -> Points:
            readings = points.readings
            for source in self.sources:
                readings = readings.in_vintage(source, self.vintage(source, points))
            return Points(readings, points.period)

        return points.remembered((self, "then"), compute)

    def _values(self, points: Points) -> Values:
        if points.readings.hindsight:
            return self.operand.values(points)
        return blank(self.operand.values(self._then(points)), ~self.ask(AnyValue(), points))

    def _ask(self, question: Question, points: Points) -> Array:
        if isinstance(question, AnyValue) and not points.readings.hindsight:
            return self.operand.ask(question, self._then(points)) & self.is_due(points)
        if isinstance(question, Kept):
            now, then = (self.operand.ask(question, each) for each in (points, self._then(points)))
            return now & then & self.is_due(points)
        if not (
            isinstance(question, Settling) or (isinstance(question, Changed) and question.dates_vintages)
        ):
            return self.operand.ask(question, points)
        fixed_at = reduce(
            np.maximum, (question.stamp(s.dataset, self.vintage(s, points)) for s in self.sources)
        )
        fixed_at = np.where(is_real(points.period), fixed_at, -np.inf)
        if not isinstance(question, Resolved):
            return np.where(self.is_due(points), fixed_at, -np.inf)
        settled = self.operand.ask(Settling(question.as_instant, question.whole, question.is_patient), points)
        resolved = np.where(self.is_due(points), fixed_at, question.not_yet)
        if (lacking := points.period == NO_PERIOD).any():
            # What lies before the first observation has no age, so it is waited for as any missing value is.
            lacking, own, resolved = aligned(lacking, self.operand.ask(question, points), resolved)
            resolved = np.where(lacking, own, resolved)
        return np.maximum(*aligned(resolved, settled))
