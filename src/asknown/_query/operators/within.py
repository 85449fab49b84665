"""Label: a statistic of the periods or, on events, the time after the decision."""

from asknown._model.nodes import Call
from asknown._query.bind.binder import Binder
from asknown._query.bind.labels import is_on_events, label_parts, refuse_waiting
from asknown._query.evaluate.events import Span
from asknown._query.evaluate.labels import Within
from asknown._query.evaluate.terms import Term
from asknown._time.duration import Duration


def bind(binder: Binder, node: Call, horizon: int | Duration, **_: object) -> Term:
    if is_on_events(binder, node):
        assert isinstance(horizon, Duration)
        refuse_waiting(node)
        return binder.event_window(node, binder.operand(node), Span(horizon, True, node.options["closed"]))
    series, surveys = label_parts(binder, node)
    statistic, kind = binder.statistic(node)
    return Within(kind, series.sources, series, node, surveys, statistic)
