"""A column of the decisions: a feature as it stands, or a label with a time of its own."""

from asknown._model.given import OfDecision
from asknown._query.evaluate.terms import Supplied, Term
from asknown._query.stages.binder import StagingBinder
from asknown._query.stages.columns import date_given_labels
from asknown.errors import InputError


def bind(binder: StagingBinder, node: OfDecision) -> Term:
    assert node.column is not None
    if binder.peer_keys is not None:
        raise InputError(
            f"{node} is inside across, which ranges over a dataset's entities and never over your rows. "
            "Load that column as a dataset, or use ak.key() for a key."
        )
    if node.known_at is None:
        if binder.given is None:
            raise InputError(
                f"{node} is a column of the decisions, and there are none here. Use training_set()."
            )
        return Supplied(binder.given(node.column), (), str(OfDecision("given", node.column)))
    values, times = (binder.term(OfDecision("given", name)) for name in (node.column, node.known_at))
    if times.type not in ("date", "timestamp"):
        raise InputError(
            f"{node}: column {node.known_at!r} of the decisions is {times.type}. Make it dates, or timestamps "
            "with a zone."
        )
    dating = "day" if times.type == "date" else "instant"
    return Supplied(values.type, (), str(node), date_given_labels, (values, times), dating)
