"""Label: a statistic of the periods or, on events, the time after the decision."""

from __future__ import annotations

from dataclasses import dataclass

from asknown._model.nodes import Call
from asknown._query import events
from asknown._query.binder import Binder
from asknown._query.operators.exact import Exact
from asknown._query.points import Points
from asknown._query.questions import Question
from asknown._query.terms import Term
from asknown._query.types import statistic_type
from asknown._query.values import Values
from asknown._query.windows import finish, ingredient, latest_answer, window
from asknown._time.duration import Duration
from asknown._time.times import Array


def bind(binder: Binder, node: Call, horizon: int | Duration) -> Term:
    if isinstance(horizon, Duration):
        return events.bind(binder, node, binder.countable(node), horizon, node.statistic)
    binder.periodic(node)
    series = binder.countable(node)
    return Within(statistic_type(node.statistic), series.sources, series, horizon, node.statistic)


@dataclass(eq=False)
class Within(Exact):
    statistic: str

    def _ask(self, question: Question, target: Points) -> Array:
        return latest_answer(question, self.series, target, self.horizon)

    def _outcome(self, target: Points) -> Values:
        statistics = window(self.series, target, self.horizon, [ingredient(self.statistic)])
        return finish(statistics, self.statistic, self.horizon)
