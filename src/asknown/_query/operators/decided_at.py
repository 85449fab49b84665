"""The time of the decision."""

from asknown._model.given import OfDecision
from asknown._query.evaluate.terms import Supplied, Term
from asknown._query.stages.binder import StagingBinder
from asknown._query.stages.columns import show_times
from asknown.errors import InputError


def bind(binder: StagingBinder, node: OfDecision) -> Term:
    if binder.given is None:
        raise InputError(f"{node} needs a decision, and there is none here. Use it in a feature or a label.")
    return Supplied(binder.given("decided_at"), (), str(node), show_times)
