"""Only the periods that ended long enough before the time of reading."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

import numpy as np

from asknown._model.nodes import Call
from asknown._query.binder import Binder, require_dates
from asknown._query.points import Points
from asknown._query.questions import Question
from asknown._query.readings import Readings
from asknown._query.series import Derived, Series, retreat
from asknown._query.values import Values, blank
from asknown._time.duration import Duration
from asknown._time.times import Array


def bind(binder: Binder, node: Call, after: Duration) -> Series:
    operand = binder.periodic(node)
    require_dates(node, operand)
    return Settled.of(operand, after, steady=False)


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
        return question.of_settled(self, points)
