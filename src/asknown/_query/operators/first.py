"""An entity's oldest event."""

from asknown._model.nodes import Call
from asknown._query.bind.binder import Binder
from asknown._query.evaluate.events import pick_event
from asknown._query.evaluate.terms import Term
from asknown.errors import InputError


def bind(binder: Binder, node: Call) -> Term:
    series = binder.series(node.operand)
    if series.axis.frequency != "events":
        raise InputError(
            f"{node} picks an event, and this is {series.axis.frequency} data. "
            "For the oldest value of a series, write .expanding().first()."
        )
    return pick_event(series, newest=False)
