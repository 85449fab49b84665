"""The value some periods earlier."""

from dataclasses import dataclass
from functools import partial

from asknown._model.nodes import Call
from asknown._query.bind.binder import Binder
from asknown._query.evaluate.questions import Question, counted_back
from asknown._query.evaluate.series import Derived, Series
from asknown._query.fetch.points import Points
from asknown._query.fetch.stretches import earlier
from asknown._query.values import Values
from asknown._time.times import Array


def bind(binder: Binder, node: Call, periods: int) -> Series:
    operand = binder.periodic(node)
    return Lag.of(operand, periods, offsets=operand.offsets << periods)


@dataclass(eq=False)
class Lag(Derived):
    periods: int

    def _values(self, points: Points) -> Values:
        return earlier(self.axis, points, self.periods, self.operand.values)

    def _ask(self, question: Question, points: Points) -> Array:
        if not question.reaches_back:
            return self.operand.ask(question, points)
        answer = earlier(self.axis, points, self.periods, partial(self.operand.ask, question))
        return counted_back(question, self.axis, points, self.periods, answer)
