"""A statistic of the periods that end with each one or, on events, of the time before the decision."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from asknown._model.nodes import Call
from asknown._query.bind.binder import Binder
from asknown._query.evaluate.questions import Question, counted_back
from asknown._query.evaluate.series import Derived, Series, over_held
from asknown._query.evaluate.terms import Term
from asknown._query.evaluate.windows import PeriodWindows, window_offsets
from asknown._query.fetch.points import Points
from asknown._query.values import Values
from asknown._time.duration import Duration
from asknown._time.times import Array


def bind(binder: Binder, node: Call, length: int | Duration, min_periods: int | None) -> Series | Term:
    if isinstance(length, Duration):
        return binder.event_window(node, binder.series(node.operand), length, node.statistic)
    operand, kind = binder.periodic(node), binder.statistic_type(node, node.statistic)
    offsets = window_offsets(operand.offsets, length)
    return Rolling.of(operand, length, min_periods or length, node.statistic, type=kind, offsets=offsets)


@dataclass(eq=False)
class Rolling(Derived):
    length: int
    least: int
    statistic: str

    def _values(self, points: Points) -> Values:
        if held := over_held([self], points, [self.values]):
            return held[0]
        skips_nulls = self.least < self.length or self.statistic == "count"
        windows = PeriodWindows(self.operand, points, self.length, skips_nulls=skips_nulls)
        return windows.statistic(self.statistic, self.least)

    def _ask(self, question: Question, points: Points) -> Array:
        if not question.reaches_back:
            return self.operand.ask(question, points)
        if held := over_held([self], points, [partial(self.ask, question)], question.causal):
            return held[0]
        answer = PeriodWindows(self.operand, points, self.length, question=question).answer()
        return counted_back(question, self.axis, points, self.length - 1, answer)
