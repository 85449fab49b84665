"""Label: how long it took until the first true period or event, or the whole horizon if there was none."""

from dataclasses import dataclass, replace

import numpy as np

from asknown._model.nodes import Call
from asknown._query.bind.binder import Binder
from asknown._query.evaluate.elementwise import Constant
from asknown._query.evaluate.events import EventWindow
from asknown._query.evaluate.series import Derived
from asknown._query.evaluate.statistics import Statistic
from asknown._query.evaluate.terms import Block, Combined, Term
from asknown._query.evaluate.windows import PeriodWindows
from asknown._query.fetch.points import Points
from asknown._query.operators import any_within
from asknown._query.operators.any_within import AnyWithin
from asknown._query.values import Values, numbers
from asknown._time.calendar import Calendar, elapsed
from asknown._time.duration import Duration
from asknown._time.times import Array


def bind(binder: Binder, node: Call, horizon: int | Duration, **_: object) -> Term:
    """It is built on `any_within`, so that the two are null in the same rows."""
    happened = any_within.bind(binder, node, horizon)
    assert isinstance(happened, AnyWithin | EventWindow)
    series, sources = happened.series, happened.sources
    if isinstance(horizon, int):
        assert isinstance(happened, AnyWithin)
        return _PeriodsUntil("integer", sources, series, node, happened.surveys, happened.statistic)

    times = _TimeOfTrue.of(series, type="duration")
    if isinstance(happened, EventWindow):
        first: Term = replace(happened, type="duration", series=times, statistic=Statistic("min"))
    else:
        first = _FirstTime("duration", sources, times, node, happened.surveys, Statistic("min"))
    start, end = (_AfterDecision("duration", (), series.axis.calendar, each) for each in (None, horizon))

    def combined(operator: str, *operands: Term | Constant, kind: str = "duration") -> Term:
        return Combined(kind, sources, operator, operands)

    whole = combined("-", end, start)
    until = combined("clip", combined("-", first, start), Constant("duration", 0), whole)
    return combined("when", happened, until, combined("~", happened, kind="boolean"), whole)


class _PeriodsUntil(AnyWithin):
    def _statistic(self, windows: PeriodWindows) -> Values:
        happened = numbers(super()._statistic(windows))
        first = numbers(windows.statistic(Statistic("arg_max"), 0)) + 1
        return np.select([happened == 1, happened == 0], [first, windows.length], np.nan)


class _FirstTime(AnyWithin):
    def _statistic(self, windows: PeriodWindows) -> Values:
        return windows.statistic(self.statistic, 0)


class _TimeOfTrue(Derived):
    """Where the operand is true, the position at which that observation or event ends. A day lasts until midnight."""

    def _values(self, points: Points) -> Values:
        calendar, source = self.axis.calendar, self.sources[0]
        is_true = numbers(self.operand.values(points)) == 1
        if self.axis.frequency == "events" and len(
            observed := points.readings.cursor(source).cells.observed_of_row
        ):
            period = calendar.period_of(observed.take(points.row(source)))
        else:
            period = points.period[len(points) - len(is_true) :]
        return np.where(is_true, calendar.end(period), np.nan)


@dataclass(eq=False)
class _AfterDecision(Term):
    """The position of the decision, or of the time that lies so long after it."""

    calendar: Calendar
    length: Duration | None

    def known(self, block: Block, as_instant: bool) -> Array:
        return np.full(len(block), -np.inf)

    def _values(self, block: Block) -> Values:
        now = elapsed(block.decision.decision(self.calendar))
        return (now if self.length is None else self.calendar.add(now, self.length)).astype(np.float64)
