"""A statistic of the periods or the time up to each period or, on events, up to the decision."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from asknown._model.nodes import MAX_PERIODS, Call
from asknown._query.bind.binder import Binder, always_empty, require_dates
from asknown._query.evaluate.events import Span
from asknown._query.evaluate.questions import Question, Resolved, counted_back
from asknown._query.evaluate.series import Derived, Series, over_held
from asknown._query.evaluate.statistics import Statistic
from asknown._query.evaluate.terms import Term
from asknown._query.evaluate.windows import PeriodWindows, ask_spans, over_spans, over_windows, window_offsets
from asknown._query.fetch.axis import Periods, is_real
from asknown._query.fetch.points import Points
from asknown._query.operators.lag import Lag
from asknown._query.values import Values
from asknown._time.duration import Duration
from asknown._time.times import Array
from asknown.errors import InputError

_CYCLE = 4 * 366  # So many days hold every length of a month and of a year.


def bind(
    binder: Binder,
    node: Call,
    length: int | Duration,
    min_periods: int | None,
    closed: str | None,
    offset: int | Duration | None,
) -> Series | Term:
    by_time = isinstance(length, Duration)
    if node.shape == "value":
        if by_time and isinstance(offset, int):
            raise InputError(
                f"{node} is a length of time, so its offset is one too. Write it as in offset='7d'."
            )
        default = length if isinstance(length, int) else 0
        span = Span(length, closed=closed, offset=offset)
        return binder.event_window(
            node, binder.operand(node), span, least=default if min_periods is None else min_periods
        )
    operand, (statistic, kind) = binder.periodic(node), binder.statistic(node)
    lag, found = offset if isinstance(offset, int) else 0, operand
    if isinstance(length, Duration):
        _check_duration(node, operand, length)
        least, earlier = (
            1 if min_periods is None else min_periods,
            offset if isinstance(offset, Duration) else None,
        )
        found = RollingTime.of(operand, statistic, least, length, closed, earlier, type=kind, offsets=1)
        if found.holds_nothing():
            raise always_empty(node)
    elif isinstance(offset, Duration):
        raise InputError(
            f"{node} counts periods, so its offset does too. Write offset=1, or give the window as a duration."
        )
    else:
        least, offsets = (
            length if min_periods is None else min_periods,
            window_offsets(operand.offsets, length),
        )
        found = Rolling.of(operand, length, least, statistic, type=kind, offsets=offsets)
        lag += closed == "left"
    return Lag.of(found, lag, offsets=found.offsets << lag) if lag else found


def _check_duration(node: Call, operand: Series, length: Duration) -> None:
    require_dates(node, operand)
    calendar = operand.axis.calendar
    if (
        isinstance(operand.axis, Periods)
        and calendar.period_at(calendar.add(np.zeros(1, np.int64), length)) > MAX_PERIODS
    ):
        raise InputError(f"{node} spans more than the limit of {MAX_PERIODS:,} periods. Use .expanding().")


@dataclass(eq=False)
class Rolling(Derived):
    """Windows of one number of periods."""

    length: int
    least: int
    statistic: Statistic

    def _values(self, points: Points) -> Values:
        if held := over_held([self], points, [self.values]):
            return held[0]
        definition = self.statistic.definition
        if definition.needs_stretches and points.consecutive_on != self.axis:
            return over_windows(self.operand, points, self.length, 0, [self._statistic])[0]
        skips_nulls = self.least < self.length or not definition.spreads_nulls
        return self._statistic(PeriodWindows(self.operand, points, self.length, skips_nulls=skips_nulls))

    def _statistic(self, windows: PeriodWindows) -> Values:
        return windows.statistic(self.statistic, self.least)

    def _ask(self, question: Question, points: Points) -> Array:
        if not question.reaches_back:
            return self.operand.ask(question, points)
        if held := over_held([self], points, [partial(self.ask, question)], question.causal):
            return held[0]
        answer = PeriodWindows(self.operand, points, self.length, question=question).answer()
        return counted_back(question, self.axis, points, self.length - 1, answer)


@dataclass(eq=False)
class OverSpans(Derived):
    """Windows that each have a length of their own."""

    statistic: Statistic
    least: int

    def _span(self, points: Points, question: Question | None) -> tuple[Array, Array]:
        """The first and the last period of each window, for its values or for a question about them."""
        raise NotImplementedError

    def _real_span(self, points: Points, question: Question | None) -> tuple[Array, Array]:
        """Where there is no period, the window is empty."""
        (first, last), real = self._span(points, question), is_real(points.period)
        return np.where(real, np.minimum(first, last + 1), 1), np.where(real, last, 0)

    def _statistic(self, windows: PeriodWindows) -> Values:
        return windows.statistic(self.statistic, self.least)

    def _values(self, points: Points) -> Values:
        return over_spans(self.operand, points.readings, *self._real_span(points, None), self._statistic)

    def _ask(self, question: Question, points: Points) -> Array:
        if not question.reaches_back:
            return self.operand.ask(question, points)
        first, last = self._real_span(points, question)
        answer = ask_spans(self.operand, question, points.readings, first, last)
        real = is_real(points.period)
        answer = question.across(
            self.axis, points.readings, np.where(real, first, points.period), points.period, answer
        )
        is_empty = (first > last) & (isinstance(self.axis, Periods) and isinstance(question, Resolved))
        if len(lacking := np.flatnonzero(~real | is_empty)):
            # Where there is no period to read, a label waits just as it would without the window.
            answer, own = answer.copy(), self.operand.ask(question, points.take(lacking))
            answer[lacking] = question.combine(answer.take(lacking), own)
        return answer


@dataclass(eq=False)
class RollingTime(OverSpans):
    """The periods that end within a length of time before the end of each one."""

    length: Duration
    closed: str | None
    offset: Duration | None

    def holds_nothing(self) -> bool:
        """Says whether the window is empty wherever it ends. Periods differ in length, so many are tried."""
        first, last = self._ending_with(np.arange(_CYCLE))
        return bool((first > last).all())

    def _span(self, points: Points, question: Question | None) -> tuple[Array, Array]:
        return self._ending_with(points.period)

    def _ending_with(self, period: Array) -> tuple[Array, Array]:
        calendar = self.axis.calendar

        def last_ended(position: Array) -> Array:
            return calendar.period_at(position) - (calendar.unit != "instant")

        end = calendar.end(period)
        end = calendar.add(end, self.offset, -1) if self.offset else end
        start = calendar.add(end, self.length, -1)
        return (
            last_ended(start - (self.closed in ("left", "both"))) + 1,
            last_ended(end - (self.closed in ("left", "none"))),
        )
