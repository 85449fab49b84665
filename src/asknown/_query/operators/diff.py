"""The change over some periods."""

from asknown._model import nodes
from asknown._model.nodes import Call
from asknown._query.bind.binder import Binder
from asknown._query.bind.types import require_numbers
from asknown._query.evaluate.elementwise import Elementwise
from asknown._query.evaluate.series import Series


def bind(binder: Binder, node: Call, periods: int, operator: str = "-") -> Series:
    now = binder.periodic(node)
    require_numbers(node, now.type)
    before = binder.series(nodes.LooksBack(node.operand, "lag", (periods,)))
    return Elementwise.of("float", now.axis, operator, (now, before))
