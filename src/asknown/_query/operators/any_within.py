"""Label: whether anything is true in the periods or, on events, the time after the decision."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from asknown._model.nodes import Call
from asknown._query.bind.binder import Binder
from asknown._query.bind.types import require_numbers
from asknown._query.evaluate.questions import Resolved
from asknown._query.evaluate.series import Derived
from asknown._query.evaluate.terms import Term
from asknown._query.evaluate.windows import PeriodWindows
from asknown._query.fetch.axis import Periods
from asknown._query.fetch.points import Points
from asknown._query.operators.within import Within
from asknown._query.values import Values, blank, numbers
from asknown._time.duration import Duration
from asknown.errors import InputError


def bind(
    binder: Binder, node: Call, horizon: int | Duration, wait: Duration | None, gaps: str | None
) -> Term:
    operand = binder.series(node.operand) if isinstance(horizon, Duration) else binder.periodic(node)
    require_numbers(node, operand.type)
    series = Truth.of(operand, str(node.operand), type="boolean")
    if isinstance(horizon, Duration):
        term = binder.event_window(node, series, horizon, "any")
        if wait or gaps:
            raise InputError(
                f"{node}: an event log has no gaps, and waits by its reported_within. Leave these out."
            )
        return term
    if wait is not None:
        if not isinstance(series.axis, Periods):
            raise InputError(
                f"{node}: wait= counts from a missing period's end, and {series.axis.frequency} "
                "data has no calendar to say when that is. Leave it out."
            )
        binder.surveyed.update(source.dataset for source in series.sources)
    return AnyWithin("boolean", series.sources, series, horizon, "any", wait, gaps)


@dataclass(eq=False)
class AnyWithin(Within):
    wait: Duration | None
    gaps: str | None

    def _resolved(self, as_instant: bool) -> Resolved:
        return Resolved(as_instant, wait=self.wait)

    def _statistic(self, windows: PeriodWindows) -> Values:
        found = windows.statistic("any", 0)
        return (
            found if self.gaps == "false" else blank(found, (found == 0) & (windows.count() < self.horizon))
        )


@dataclass(eq=False)
class Truth(Derived):
    """A series that must be true or false, or 1 or 0."""

    text: str

    def _values(self, points: Points) -> Values:
        values = numbers(self.operand.values(points))
        if self.operand.type != "boolean" and len(wrong := values[np.abs(values * (values - 1)) > 0]):
            raise InputError(
                f"any_within takes booleans or 0/1, but {self.text} holds {wrong[0]:g}. "
                f"Compare it first, as in ({self.text} > 0).any_within(...)."
            )
        return values
