"""The change over some periods, as a fraction."""

from asknown._model.nodes import Call
from asknown._query.bind.binder import Binder
from asknown._query.evaluate.series import Series
from asknown._query.operators import diff


def bind(binder: Binder, node: Call, periods: int) -> Series:
    return diff.bind(binder, node, periods, "pct_change")
