"""The value some periods earlier."""

from __future__ import annotations

from dataclasses import dataclass

from asknown._model.nodes import Call
from asknown._query.binder import Binder
from asknown._query.points import Points
from asknown._query.questions import Question
from asknown._query.series import Derived, Series
from asknown._query.values import Values
from asknown._time.times import Array


def bind(binder: Binder, node: Call, periods: int) -> Series:
    return Lag.of(binder.periodic(node), periods)


@dataclass(eq=False)
class Lag(Derived):
    periods: int

    def _values(self, points: Points) -> Values:
        return self.operand.values(self.axis.step(points, -self.periods))

    def _ask(self, question: Question, points: Points) -> Array:
        if not question.reaches_back:
            return self.operand.ask(question, points)
        earlier = self.axis.step(points, -self.periods)
        answer = self.operand.ask(question, earlier)
        return question.across(self.axis, points.readings, earlier.period, points.period, answer)
