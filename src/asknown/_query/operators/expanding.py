"""A statistic of everything so far."""

from dataclasses import dataclass, replace

import numpy as np

from asknown._model.nodes import Call
from asknown._query.bind.binder import Binder
from asknown._query.evaluate.events import EventWindow, Span
from asknown._query.evaluate.questions import Begins, Question
from asknown._query.evaluate.series import Series
from asknown._query.evaluate.windows import Fading, PeriodWindows
from asknown._query.fetch.axis import Periods
from asknown._query.fetch.cells import NO_PERIOD
from asknown._query.fetch.points import Points
from asknown._query.operators.rolling import OverSpans
from asknown._query.values import Values
from asknown._time.times import Array


def bind(
    binder: Binder, node: Call, min_periods: int | None, closed: str | None = None
) -> Series | EventWindow:
    if node.shape == "value":
        return binder.event_window(
            node, binder.operand(node), Span(None, closed=closed), least=min_periods or 0
        )
    operand, (statistic, kind) = binder.periodic(node), binder.statistic(node)
    least = 1 if min_periods is None else min_periods
    return Expanding.of(operand, statistic, least, closed == "left", type=kind, offsets=1)


@dataclass(eq=False)
class Expanding(OverSpans):
    leaves_own_out: bool
    fading: Fading | None = None

    def _span(self, points: Points, question: Question | None) -> tuple[Array, Array]:
        """A question is also about the periods that were withdrawn from the start, and always about the last."""
        last = points.period - self.leaves_own_out
        if not isinstance(self.axis, Periods):
            return np.full(len(points), NO_PERIOD // 4), last
        first = self.operand.ask(Begins(ever=question is not None), points)
        first = np.append(np.full(len(points) - len(first), np.inf), first)
        first = np.minimum(first, -NO_PERIOD).astype(np.int64)
        return first if question is None else np.minimum(first, last), last

    def _statistic(self, windows: PeriodWindows) -> Values:
        return super()._statistic(replace(windows, fading=self.fading))
