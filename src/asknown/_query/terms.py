"""Terms: one value for each decision. Features are read at the decision, labels at the cutoff."""

from __future__ import annotations

from collections.abc import Callable, Iterator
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
from asknown._query.series import Series, Stored
from asknown._query.states import States, by_period, by_vintage
from asknown._query.values import ARROW_TYPES, Thin, Values, blank, concatenate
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
    has_one_output: bool = False

    def __len__(self) -> int:
        return len(self.decision)

    def forget(self) -> None:
        """Frees what was looked up. The readings' times are kept, since other datasets share them."""
        thinned = [value.readings for value in self._memo.values() if isinstance(value, States)]
        for readings in (self.decision, self.outcome, self.cutoff, *thinned):
            readings.forget_lookups()
        self._memo.clear()

    def states(self, thin: Callable[..., States], readings: Readings, series: Series) -> States:
        key = thin, series.sources, series.axis
        return self.remembered(key, lambda: thin(readings, series.sources, series.axis))


@dataclass(eq=False)
class Term:
    type: str
    sources: tuple[Selection, ...]

    @property
    def by_instant(self) -> bool:
        return any(source.dataset.spec.dated_by == "instant" for source in self.sources)

    def values(self, block: Block) -> Values:
        return block.remembered(self, lambda: self.thin_values(block).spread())

    def thin_values(self, block: Block) -> Thin:
        return block.remembered((self, "thin"), lambda: self._thin_values(block))

    def known(self, block: Block, as_instant: bool) -> Array:
        """Since when each value has stood; infinity while a label is pending."""
        raise NotImplementedError

    def thin_label(self, block: Block) -> tuple[Thin, Array]:
        """The values, and since when each of them has stood."""
        return Thin(self.values(block)), self.known(block, self.by_instant)

    def _thin_values(self, block: Block) -> Thin:
        return Thin(self._values(block))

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
        anchor = self.series.anchor(block.decision)
        if self.max_age is None:
            return anchor
        return Points(block.decision, np.where(self._is_stale(block, anchor, None), NO_PERIOD, anchor.period))

    def _is_stale(self, block: Block, anchor: Points, place: Array | None) -> Array:
        assert self.max_age is not None
        calendar = self.series.axis.calendar
        expires = calendar.add(calendar.end(anchor.period), self.max_age)
        return Thin(expires, place).spread() < elapsed(block.decision.decision(calendar))

    def _thin_values(self, block: Block) -> Thin:
        is_one_lookup = block.has_one_output and isinstance(self.series, Stored)
        if block.cutoff.hindsight or not self.series.steady or is_one_lookup:
            return super()._thin_values(block)
        readings, place = block.states(by_vintage, block.decision, self.series)
        anchor = self.series.anchor(readings)
        values = self.series.values(anchor)
        if self.max_age is not None:
            nowhere = Points(readings.take(np.zeros(1, np.int64)), np.array([NO_PERIOD]))
            values = concatenate([values, self.series.values(nowhere)], self.type)
            stale = self._is_stale(block, anchor, place)
            place = np.where(stale, len(anchor), np.arange(len(block)) if place is None else place)
        return Thin(values, place)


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
        return self._thin_known(block, as_instant).spread()

    def thin_label(self, block: Block) -> tuple[Thin, Array]:
        return self.thin_values(block), self._thin_known(block, self.by_instant).values

    def _thin_known(self, block: Block, as_instant: bool) -> Thin:
        question, axis = self._resolved(as_instant), self.series.axis
        own, target, place = self._periods(block)
        answer = self._ask(question, target)
        if isinstance(axis, Observations):
            first = np.minimum(own.period, target.period)
            last = np.maximum(own.readings.own_period(axis.calendar), target.period)
            answer = question.across(axis, own.readings, first, last, answer)
        return Thin(answer, place)

    def ask(self, question: Question, block: Block) -> Array:
        _, target, place = self._periods(block)
        return Thin(self._ask(question, target), place).spread()

    def _ask(self, question: Question, target: Points) -> Array:
        return self.series.ask(question, target)

    def _resolved(self, as_instant: bool) -> Resolved:
        return Resolved(as_instant)

    def _periods(self, block: Block) -> tuple[Points, Points, Array | None]:
        readings, place = block.states(by_period, block.outcome, self.series)
        own = self.series.axis.own(readings)
        return own, self.series.axis.step(own, self.horizon), place

    def _thin_values(self, block: Block) -> Thin:
        own, target, place = self._periods(block)
        return Thin(blank(self._outcome(target), ~is_real(own.period)), place)

    def _outcome(self, target: Points) -> Values:
        return self.series.values(target)


@dataclass(eq=False)
class Within(Exact):
    statistic: str

    def _ask(self, question: Question, target: Points) -> Array:
        return latest_answer(question, self.series, target, self.horizon)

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
