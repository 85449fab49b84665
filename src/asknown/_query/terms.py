"""Terms: one value for each decision. Features are read at the decision, labels at the cutoff."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Literal

import numpy as np
import pyarrow as pa

from asknown._lazy import Memo
from asknown._query.axis import Observations, is_real
from asknown._query.backward import latest_answer
from asknown._query.cells import NO_PERIOD
from asknown._query.elementwise import Constant, apply
from asknown._query.questions import Changed, Kept, Question, Resolved
from asknown._query.readings import Points, Readings, Selection
from asknown._query.series import Series
from asknown._query.values import ARROW_TYPES, Values, blank
from asknown._query.windows import finish, ingredient, window
from asknown._time.calendar import elapsed
from asknown._time.duration import Duration
from asknown._time.times import Array


@dataclass(eq=False)
class Block(Memo):
    """Some decisions, and the three ways in which they read."""

    decision: Readings
    outcome: Readings
    cutoff: Readings
    period: Array | None

    def __len__(self) -> int:
        return len(self.decision)

    def forget(self) -> None:
        for readings in (self.decision, self.outcome, self.cutoff):
            readings.forget()


@dataclass(eq=False)
class Term:
    type: str
    sources: tuple[Selection, ...]

    @property
    def by_instant(self) -> bool:
        return any(source.dataset.spec.dated_by == "instant" for source in self.sources)

    def values(self, block: Block) -> Values:
        return block.remembered(self, lambda: self._values(block))

    def known(self, block: Block, as_instant: bool) -> Array:
        """Since when each value has stood; infinity while a label is pending."""
        raise NotImplementedError

    def _values(self, block: Block) -> Values:
        raise NotImplementedError


@dataclass(eq=False)
class Combined(Term):
    operator: str
    operands: tuple[Term | Constant, ...]

    def known(self, block: Block, as_instant: bool) -> Array:
        return reduce(
            np.maximum, [term.known(block, as_instant) for term in self.operands if isinstance(term, Term)]
        )

    def _values(self, block: Block) -> Values:
        operands = [operand.values(block) for operand in self.operands]
        return apply(self.operator, operands, [operand.type for operand in self.operands])


def leaves(term: Term | Constant) -> Iterator[Term]:
    if isinstance(term, Combined):
        for operand in term.operands:
            yield from leaves(operand)
    elif isinstance(term, Term):
        yield term


@dataclass(eq=False)
class Picked(Term):
    """A series at one period, as known at the decision."""

    series: Series

    def points(self, block: Block) -> Points:
        raise NotImplementedError

    def known(self, block: Block, as_instant: bool) -> Array:
        return self.series.ask(Changed(as_instant), self.points(block))

    def _values(self, block: Block) -> Values:
        points = self.points(block)
        return self.series.values(Points(block.cutoff, points.period) if block.cutoff.hindsight else points)


@dataclass(eq=False)
class Latest(Picked):
    max_age: Duration | None

    def points(self, block: Block) -> Points:
        anchor, calendar = self.series.anchor(block.decision), self.series.axis.calendar
        if self.max_age is None:
            return anchor
        stale = calendar.add(calendar.end(anchor.period), self.max_age) < elapsed(
            block.decision.decision(calendar)
        )
        return Points(block.decision, np.where(stale, NO_PERIOD, anchor.period))


@dataclass(eq=False)
class At(Picked):
    offset: int

    def points(self, block: Block) -> Points:
        return self.series.axis.step(self.series.axis.own(block.decision), self.offset)

    def _values(self, block: Block) -> Values:
        return blank(super()._values(block), ~is_real(self.series.axis.own(block.decision).period))


@dataclass(eq=False)
class Timing(Term):
    picked: Picked
    fact: Literal["observed_at", "released_at", "age"]

    def known(self, block: Block, as_instant: bool) -> Array:
        return self.picked.known(block, as_instant)

    def _values(self, block: Block) -> Values:
        series, points = self.picked.series, self.picked.points(block)
        calendar, unknown = series.axis.calendar, ~series.ask(Kept(), points)
        if self.fact == "observed_at":
            times = calendar.shown(points.period)
        elif self.fact == "age":
            times = elapsed(block.decision.decision(calendar)) - calendar.end(points.period)
        else:
            released = series.ask(Changed(self.type == "timestamp", whole=False), points)
            times = np.where(unknown, 0, released).astype(np.int32 if self.type == "date" else np.int64)
        return pa.array(times, ARROW_TYPES[self.type], mask=unknown)


@dataclass(eq=False)
class InVintage(Term):
    """A series at the periods that were asked for, as of the cutoff."""

    series: Series

    def _values(self, block: Block) -> Values:
        period = block.period
        assert period is not None
        return self.series.values(block.remembered("points", lambda: Points(block.cutoff, period)))


@dataclass(eq=False)
class Exact(Term):
    series: Series
    horizon: int

    def known(self, block: Block, as_instant: bool) -> Array:
        question = self._resolved(as_instant)
        axis, target = self.series.axis, self._target(block)
        answer = self.ask(question, block)
        if not isinstance(axis, Observations):
            return answer
        first = np.minimum(axis.own(block.outcome).period, target.period)
        last = np.maximum(block.outcome.own_period(axis.calendar), target.period)
        return question.across(axis, block.outcome, first, last, answer)

    def ask(self, question: Question, block: Block) -> Array:
        return self.series.ask(question, self._target(block))

    def _resolved(self, as_instant: bool) -> Resolved:
        return Resolved(as_instant)

    def _target(self, block: Block) -> Points:
        return self.series.axis.step(self.series.axis.own(block.outcome), self.horizon)

    def _values(self, block: Block) -> Values:
        return blank(self._outcome(self._target(block)), ~is_real(self.series.axis.own(block.outcome).period))

    def _outcome(self, target: Points) -> Values:
        return self.series.values(target)


@dataclass(eq=False)
class Within(Exact):
    statistic: str

    def ask(self, question: Question, block: Block) -> Array:
        return latest_answer(question, self.series, self._target(block), self.horizon)

    def _outcome(self, target: Points) -> Values:
        statistics = window(self.series, target, self.horizon, [ingredient(self.statistic)])
        return finish(statistics, self.statistic, self.horizon)


@dataclass(eq=False)
class AnyWithin(Within):
    wait: Duration | None
    gaps: str | None

    def _resolved(self, as_instant: bool) -> Resolved:
        return Resolved(as_instant, wait=self.wait)

    def _outcome(self, target: Points) -> Values:
        statistics = window(self.series, target, self.horizon, ["max"])
        found = (statistics["max"] == 1).astype(np.float64)
        return (
            found
            if self.gaps == "false"
            else blank(found, (found == 0) & (statistics["count"] < self.horizon))
        )
