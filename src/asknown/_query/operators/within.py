"""Label: a statistic of the periods or, on events, the time after the decision."""

from __future__ import annotations

from dataclasses import dataclass

from asknown._model.nodes import Call
from asknown._query.bind.binder import Binder
from asknown._query.evaluate.questions import Question
from asknown._query.evaluate.terms import Term
from asknown._query.evaluate.windows import PeriodWindows, over_windows
from asknown._query.fetch.points import Points
from asknown._query.operators.exact import Exact
from asknown._query.values import Values
from asknown._time.duration import Duration
from asknown._time.times import Array


def bind(binder: Binder, node: Call, horizon: int | Duration) -> Term:
    if isinstance(horizon, Duration):
        return binder.event_window(node, binder.series(node.operand), horizon, node.statistic)
    series = binder.periodic(node)
    return Within(
        binder.statistic_type(node, node.statistic), series.sources, series, horizon, node.statistic
    )


@dataclass(eq=False)
class Within(Exact):
    statistic: str

    def _read(self, own: Points, question: Question) -> tuple[Values, Array]:
        reads = [self._statistic, lambda windows: windows.asked(question).answer()]
        values, answer = over_windows(self.series, own, self.horizon, self.horizon, reads)
        return values, answer

    def _statistic(self, windows: PeriodWindows) -> Values:
        return windows.statistic(self.statistic, self.horizon)
