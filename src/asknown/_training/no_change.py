"""The forecast of no change: what a label would be if the future looked like the newest known past."""

from dataclasses import replace

from asknown._model import nodes
from asknown._model.expr import Expr
from asknown._model.nodes import Node
from asknown._model.rewriting import newest_version


def no_change(label: Node) -> Node | None:
    """The feature that forecasts no change, or None for a label that has no such forecast.

    For `x.exact(h)` it is the latest `x`. For a statistic of the next h periods it is that of the last h.
    """
    if label.shape != "label":
        return label
    match label:
        case nodes.Binary():
            left, right = no_change(label.left), no_change(label.right)
            return left and right and replace(label, left=left, right=right)
        case nodes.Unary():
            operand = no_change(label.operand)
            return operand and replace(label, operand=operand)
        case nodes.Call(operator="exact"):
            return Expr(newest_version(label.operand)).latest().node
        case nodes.Call(operator="within"):
            window = Expr(newest_version(label.operand)).rolling(1).sum().node
            assert isinstance(window, nodes.Call)
            past = replace(window, arguments=label.arguments, statistic=label.statistic)
            return Expr(past).latest().node if past.shape == "series" else past
        case nodes.Call(operator="restated" | "as_known"):
            return label.operand
    return None
