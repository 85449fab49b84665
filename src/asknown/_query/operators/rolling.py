"""A statistic of the periods that end with each one or, on events, of the time before the decision."""

from __future__ import annotations

from dataclasses import dataclass

from asknown._model.nodes import Call
from asknown._query import events
from asknown._query.axis import Observations
from asknown._query.binder import Binder
from asknown._query.points import Points
from asknown._query.questions import Question
from asknown._query.series import Derived, Series
from asknown._query.terms import Term
from asknown._query.types import statistic_type
from asknown._query.values import Values
from asknown._query.windows import finish, ingredient, latest_answer, window
from asknown._time.duration import Duration
from asknown._time.times import Array


def bind(binder: Binder, node: Call, length: int | Duration, min_periods: int | None) -> Series | Term:
    if isinstance(length, Duration):
        return events.bind(binder, node, binder.countable(node), length, node.statistic)
    binder.periodic(node)
    operand = binder.countable(node)
    wanted = binder.once(("window", operand, length), set)
    wanted.update([ingredient(node.statistic)], ["count"] if min_periods else [])
    kind = statistic_type(node.statistic)
    return Rolling.of(operand, length, min_periods or length, node.statistic, wanted, type=kind)


@dataclass(eq=False)
class Rolling(Derived):
    length: int
    least: int
    statistic: str
    wanted: set[str]
    """What all the windows of this length over this operand need, so that they are read once."""

    def _values(self, points: Points) -> Values:
        statistics = points.remembered(
            (self.operand, self.length), lambda: window(self.operand, points, self.length, self.wanted)
        )
        return finish(statistics, self.statistic, self.least)

    def _ask(self, question: Question, points: Points) -> Array:
        if not question.reaches_back:
            return self.operand.ask(question, points)
        answer = latest_answer(question, self.operand, points, self.length)
        if not isinstance(self.axis, Observations):
            return answer
        first = self.axis.step(points, 1 - self.length).period
        return question.across(self.axis, points.readings, first, points.period, answer)
