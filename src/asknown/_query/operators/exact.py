"""Label: a period counted from the decision's own, as published by the cutoff."""

from asknown._model.nodes import Call
from asknown._query.bind.binder import Binder
from asknown._query.bind.labels import label_parts
from asknown._query.evaluate.labels import Outcome
from asknown._query.evaluate.terms import Term


def bind(binder: Binder, node: Call, *_: object, **__: object) -> Term:
    series, surveys = label_parts(binder, node)
    return Outcome(series.type, series.sources, series, node, surveys)
