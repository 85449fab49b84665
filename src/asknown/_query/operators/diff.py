"""The change over some periods."""

from __future__ import annotations

from asknown._model import nodes
from asknown._model.nodes import Call
from asknown._query.binder import Binder
from asknown._query.elementwise import Elementwise
from asknown._query.series import Series
from asknown._query.types import require_numbers


def bind(binder: Binder, node: Call, periods: int, operator: str = "-") -> Series:
    now = binder.periodic(node)
    require_numbers(node, now.type)
    before = binder.series(nodes.LooksBack(node.operand, "lag", (periods,)))
    return Elementwise("float", now.axis, now.sources, now.steady, operator, (now, before))
