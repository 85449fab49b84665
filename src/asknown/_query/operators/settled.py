"""Only the periods that ended long enough before the time of reading."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from asknown._model.nodes import Call
from asknown._query.bind.binder import Binder, require_dates
from asknown._query.evaluate.questions import Kept, Overdue, Question, Resolved
from asknown._query.evaluate.series import Derived, Series, retreat
from asknown._query.fetch.points import Points
from asknown._query.fetch.readings import Readings
from asknown._query.values import Values, aligned, blank
from asknown._time.duration import Duration
from asknown._time.times import Array


def bind(binder: Binder, node: Call, after: Duration) -> Series:
    operand = binder.periodic(node)
    require_dates(node, operand)
    return Settled.of(operand, after, causal=False)


@dataclass(eq=False)
class Settled(Derived):
    after: Duration

    def settles(self, points: Points) -> Array:
        return self.axis.calendar.add(self.axis.calendar.end(points.period), self.after)

    def is_settled(self, points: Points) -> Array:
        return points.remembered(
            (self, "is settled"), lambda: self.settles(points) <= self._now(points.readings)
        )

    def newest(self, readings: Readings, upper: Array | None) -> Points:
        calendar = self.axis.calendar
        bound = calendar.period_at(calendar.latest_before(self._now(readings), self.after)) - (
            calendar.unit != "instant"
        )
        upper = np.minimum(readings.own_period(calendar) if upper is None else upper, bound)
        found = self.operand.newest(readings, upper)
        return retreat(found, self.operand.newest, lambda points: points.period - ~self.is_settled(points))

    def _now(self, readings: Readings) -> Array:
        return reduce(np.minimum, (readings.now(source, self.axis.calendar) for source in self.sources))

    def _values(self, points: Points) -> Values:
        return blank(self.operand.values(points), ~self.is_settled(points))

    def _ask(self, question: Question, points: Points) -> Array:
        answer = self.operand.ask(question, points)
        if isinstance(question, Kept | Overdue):
            return np.logical_and(*aligned(answer, self.is_settled(points)))
        if not isinstance(question, Resolved):
            return answer
        dataset = self.sources[0].dataset
        settles = question.stamp(
            dataset, dataset.spec.clock.release_by(self.settles(points), self.axis.calendar)
        )
        return np.maximum(*aligned(answer, np.where(self.is_settled(points), settles, question.not_yet)))
