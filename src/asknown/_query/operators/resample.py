"""A series at a lower frequency, with complete periods only unless the unfinished one is asked for."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from asknown._model.nodes import Call
from asknown._query.bind.binder import Binder
from asknown._query.evaluate.questions import Begins, HasValue, Kept, NextRelease, OpeningStock, Question
from asknown._query.evaluate.series import Derived, Series, retreat
from asknown._query.evaluate.statistics import Statistic
from asknown._query.evaluate.windows import PeriodWindows, ask_spans, over_spans
from asknown._query.fetch.axis import Observations, Periods, is_real
from asknown._query.fetch.cells import NO_PERIOD, UNOBSERVED
from asknown._query.fetch.points import Points
from asknown._query.fetch.readings import Readings
from asknown._query.fetch.vintages import next_vintage
from asknown._query.values import Values, blank
from asknown._time.frequency import resamples
from asknown._time.times import Array
from asknown.errors import InputError


def bind(binder: Binder, node: Call, frequency: str, partial: bool | None) -> Series:
    operand, (statistic, kind) = binder.periodic(node), binder.statistic(node)
    if not resamples(operand.axis.frequency, frequency):
        raise InputError(
            f"{node}: periods of frequency {operand.axis.frequency} do not add up to whole periods "
            f"of {frequency}. Resample h or irregular data to D, D to weeks, weeks to M, M to Q, or any of "
            "these further; otherwise use .rolling()."
        )
    axis = Periods(frequency, replace(operand.axis.calendar, unit=frequency))
    # A later period's release ends an unfinished period, and tells that an irregular one is complete.
    causal = operand.causal and not operand.is_filled and not partial and isinstance(operand.axis, Periods)
    return Resample.of(operand, statistic, bool(partial), axis=axis, type=kind, offsets=1, causal=causal)


class _Parts(NamedTuple):
    """The operand's periods that make up each of ours."""

    first: Array
    last: Array
    unfinished: Array | bool


@dataclass(eq=False)
class Resample(Derived):
    statistic: Statistic
    partial: bool

    def newest(self, readings: Readings, upper: Array | None) -> Points:
        def search(readings: Readings, upper: Array) -> Points:
            inner = self.operand.newest(readings, self._inside(upper)[1]).period
            outer = self.axis.calendar.containing(self.operand.axis.calendar, inner)
            if self.causal:  # Where its last part is not out, the others need no look.
                outer -= inner < self._inside(outer)[1]
            return Points(readings, np.where(is_real(inner), outer, NO_PERIOD))

        found = search(readings, readings.own_period(self.axis.calendar) if upper is None else upper)
        return retreat(found, search, lambda points: points.period - ~self.ask(Kept(), points))

    def _inside(self, period: Array) -> tuple[Array, Array]:
        """A day that the clocks skip has no parts."""
        return self.operand.axis.calendar.inside(self.axis.calendar, period)

    def _parts(self, points: Points) -> _Parts:
        """The unfinished period is the one that holds the operand's newest. It is no outcome."""
        first, last = self._inside(points.period)
        if not self.partial or points.readings.outcomes:
            return _Parts(first, last, False)
        newest = points.remembered(
            (self, "newest"),
            lambda: self.operand.newest(points.readings, np.full(len(points), UNOBSERVED // 4)).period,
        )
        unfinished = (first <= newest) & (newest <= last)
        return _Parts(first, np.where(unfinished, newest, last), unfinished)

    def _values(self, points: Points) -> Values:
        def statistic(windows: PeriodWindows) -> Values:
            return windows.statistic(self.statistic, windows.length)

        first, last, _ = self._parts(points)
        return blank(
            over_spans(self.operand, points.readings, first, last, statistic), ~self.ask(Kept(), points)
        )

    def _ask(self, question: Question, points: Points) -> Array:
        inner, readings = self.operand.axis, points.readings
        if isinstance(question, Begins):
            begins = self.operand.ask(question, Points(readings, self._inside(points.period)[1]))
            period = self.axis.calendar.containing(
                inner.calendar, np.nan_to_num(begins, posinf=0).astype(np.int64)
            )
            return np.where(np.isfinite(begins), period, np.inf)
        if isinstance(question, OpeningStock):
            return self.operand.ask(question, Points(readings, self._inside(points.period)[1]))
        if isinstance(question, NextRelease) and (self.partial or isinstance(inner, Observations)):
            return self._next_vintage(points)
        first, last, unfinished = self._parts(points)
        answer = ask_spans(self.operand, question, readings, first, last)
        if not isinstance(inner, Observations):
            return answer
        # With no calendar, only an observation at the period's very end or after it shows that no more will come.
        closing = _closing(Observations(inner.frequency, inner.calendar, inner.sources), readings, last)
        if isinstance(question, HasValue):
            return answer & (is_real(closing) | unfinished)
        return question.across(inner, readings, first, closing, answer) if question.reaches_back else answer

    def _next_vintage(self, points: Points) -> Array:
        """Any release may change such a period, from the first for one of its parts or for a later one."""
        cursor = points.readings.cursor(self.sources[0])
        first = self.sources[0].dataset.spec.calendar.inside(self.axis.calendar, points.period)[0]
        cell, cells = cursor.floor(first - 1) + 1, cursor.cells
        reached = np.append(cells.reached.values, [cells.never]).take(np.where(cell < cursor.high, cell, -1))
        return np.maximum(next_vintage(cursor), reached)


def _closing(axis: Observations, readings: Readings, last: Array) -> Array:
    """The first observation from each period on. A search past what is released would walk through the future."""
    source, found = axis.sources[0], np.full(len(last), UNOBSERVED)
    reached = np.flatnonzero(readings.cursor(source).cells.period_of(readings.frontier(source)) >= last)
    found[reached] = axis.nearest(readings.take(reached), last.take(reached), 1)
    return found
