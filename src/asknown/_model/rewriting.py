"""Expressions made from others, by changing their parts."""

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

from asknown._model.nodes import Call, Node

_VERSIONS = ("nth_release", "settled", "at_age")


def with_operands(node: Node, change: Callable[[Node], Node]) -> Node:
    """The node, with this change made to each node that it holds directly."""

    def changed(part: Any) -> Any:
        if isinstance(part, tuple):
            return tuple(map(changed, part))
        if isinstance(part, dict):
            return {name: changed(each) for name, each in part.items()}
        return change(part) if isinstance(part, Node) else part

    return replace(node, **{field.name: changed(getattr(node, field.name)) for field in fields(node)})


def newest_version(node: Node) -> Node:
    """The node without the operators that say which version of a period counts."""
    if isinstance(node, Call) and node.operator in _VERSIONS:
        return newest_version(node.operand)
    return with_operands(node, newest_version)
