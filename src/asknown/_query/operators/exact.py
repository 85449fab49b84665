"""Label: a period counted from the decision's own, as published by the cutoff."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from asknown._model.nodes import Call
from asknown._query.axis import Observations, is_real
from asknown._query.binder import Binder
from asknown._query.points import Points
from asknown._query.questions import Question, Resolved
from asknown._query.series import Series
from asknown._query.states import by_period
from asknown._query.terms import Block, Term
from asknown._query.values import Repeats, Thin, Values, blank
from asknown._time.calendar import Calendar
from asknown._time.times import Array


def bind(binder: Binder, node: Call, horizon: int) -> Term:
    series = binder.periodic(node)
    return Exact(series.type, series.sources, series, horizon)


@dataclass(eq=False)
class Exact(Term):
    series: Series
    horizon: int

    @property
    def grain(self) -> Calendar:
        return self.series.axis.calendar

    def known(self, block: Block, as_instant: bool) -> Array:
        return self._thin_known(block, as_instant).spread()

    def thin_label(self, block: Block) -> tuple[Thin, Array]:
        return self.thin_values(block), self._thin_known(block, self.by_instant).values

    def _thin_known(self, block: Block, as_instant: bool) -> Thin:
        question, axis = self._resolved(as_instant), self.series.axis
        own, target, repeats = self._periods(block)
        answer = self._ask(question, target)
        if isinstance(axis, Observations):
            first = np.minimum(own.period, target.period)
            last = np.maximum(own.readings.own_period(axis.calendar), target.period)
            answer = question.across(axis, own.readings, first, last, answer)
        return Thin(answer, repeats)

    def ask(self, question: Question, block: Block) -> Array:
        _, target, repeats = self._periods(block)
        return Thin(self._ask(question, target), repeats).spread()

    def _ask(self, question: Question, target: Points) -> Array:
        return self.series.ask(question, target)

    def _resolved(self, as_instant: bool) -> Resolved:
        return Resolved(as_instant)

    def _periods(self, block: Block) -> tuple[Points, Points, Repeats | None]:
        readings, repeats = block.states(by_period, block.outcome, self.series)
        own = self.series.axis.own(readings)
        return own, self.series.axis.step(own, self.horizon), repeats

    def _thin_values(self, block: Block) -> Thin:
        own, target, repeats = self._periods(block)
        return Thin(blank(self._outcome(target), ~is_real(own.period)), repeats)

    def _outcome(self, target: Points) -> Values:
        return self.series.values(target)
