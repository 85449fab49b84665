"""Label term: the period that is picked at the decision, with its value from the label's vintage."""

from asknown._model.nodes import Call
from asknown._query.bind.binder import Binder, require_periods
from asknown._query.evaluate.labels import Restated
from asknown._query.evaluate.terms import Term


def bind(binder: Binder, node: Call) -> Term:
    picked = binder.picked(node)
    require_periods(node, picked.series)
    return Restated(picked.type, picked.sources, picked.series, picked, says_vintage=True)
