"""Label term: a value as it was known at the decision, though the label looks ahead in its dataset."""

from dataclasses import replace

from asknown._model.nodes import Call
from asknown._query.bind.binder import Binder
from asknown._query.evaluate.terms import Term


def bind(binder: Binder, node: Call) -> Term:
    return replace(binder.picked(node), says_vintage=True)
