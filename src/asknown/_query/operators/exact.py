"""Label: a period counted from the decision's own, as published by the cutoff."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from asknown._model.nodes import Call
from asknown._query.bind.binder import Binder
from asknown._query.evaluate.questions import Question, Resolved
from asknown._query.evaluate.series import Series
from asknown._query.evaluate.terms import Block, Term
from asknown._query.fetch.axis import Observations, is_real
from asknown._query.fetch.points import Points
from asknown._query.fetch.states import by_period
from asknown._query.values import RunLength, Runs, Values, blank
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
        return RunLength(self._outcome(block, as_instant)[1], self._states(block)[1]).decoded()

    def encoded_label(self, block: Block) -> tuple[RunLength, Array]:
        return self.encoded(block), self._outcome(block, self.by_instant)[1]

    def ask(self, question: Question, block: Block) -> Array:
        """A fact about the cells behind each label."""
        own, runs = self._states(block)
        return RunLength(self._read(own, question)[1], runs).decoded()

    def _encoded(self, block: Block) -> RunLength:
        return RunLength(self._outcome(block, self.by_instant)[0], self._states(block)[1])

    def _states(self, block: Block) -> tuple[Points, Runs | None]:
        """The decisions' own periods. Neighbouring decisions in one period are evaluated once."""
        readings, runs = block.states(by_period, block.outcome, self.series)
        return self.series.axis.own(readings), runs

    def _outcome(self, block: Block, as_instant: bool) -> tuple[Values, Array]:
        def compute() -> tuple[Values, Array]:
            question, axis, own = self._resolved(as_instant), self.series.axis, self._states(block)[0]
            values, known = self._read(own, question)
            if isinstance(axis, Observations):
                target = axis.step(own, self.horizon).period
                last = np.maximum(own.readings.own_period(axis.calendar), target)
                known = question.across(axis, own.readings, np.minimum(own.period, target), last, known)
            return blank(values, ~is_real(own.period)), known

        return block.remembered((self, as_instant), compute)

    def _resolved(self, as_instant: bool) -> Resolved:
        return Resolved(as_instant)

    def _read(self, own: Points, question: Question) -> tuple[Values, Array]:
        """The label's values, and the answers to a question about them."""
        target = self.series.axis.step(own, self.horizon)
        return self.series.values(target), self.series.ask(question, target)
