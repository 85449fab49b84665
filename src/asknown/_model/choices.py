"""Functions that choose, for each period or decision, among the values of several expressions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from asknown._model import nodes
from asknown._model.elementwise import operand_of
from asknown._model.expr import Expr, node_of
from asknown._model.nodes import Node
from asknown.errors import InputError


def when(condition: Expr) -> When:
    """Starts a choice: `ak.when(c).then(a).otherwise(b)`.

    Args:
        condition: A boolean expression. Where it is null, it counts as false.

    Examples:
        >>> import asknown as ak
        >>> change = ak.col("price").diff(1)
        >>> ak.when(change > 0).then(change).otherwise(0)
        ak.when(ak.col("price").diff(1) > 0).then(ak.col("price").diff(1)).otherwise(0)
    """
    return When((node_of(condition, "The condition"),))


@dataclass(frozen=True, eq=False, repr=False)
class When:
    """A condition that waits for its value."""

    _operands: tuple[Node, ...]

    def __repr__(self) -> str:
        return str(self.then(0)).removesuffix(".then(0)")

    def then(self, value: Any) -> Then:
        """The value where the condition is true: an expression or a constant."""
        return Then(nodes.Choice("when", (*self._operands, operand_of(value))))


class Then(Expr):
    """A choice that is null where no condition is true, unless it goes on."""

    def when(self, condition: Expr) -> When:
        """A further condition, for where the earlier ones are not true."""
        return When((*self.node.operands, node_of(condition, "The condition")))

    def otherwise(self, value: Any) -> Expr:
        """The value where no condition is true: an expression, a constant, or None for null."""
        last = () if value is None else (operand_of(value),)
        return Expr(nodes.Choice("when", (*self.node.operands, *last)))


def coalesce(*values: Any) -> Expr:
    """The first of some values that is not null.

    Args:
        values: Expressions or constants, in order of preference.

    Examples:
        >>> import asknown as ak
        >>> ak.coalesce(ak.col("sales.final"), ak.col("sales.flash"), 0)
        ak.coalesce(ak.col("sales.final"), ak.col("sales.flash"), 0)
    """
    return _among("coalesce", values)


def min_horizontal(*values: Any) -> Expr:
    """The least of some values. Nulls are skipped.

    Args:
        values: Expressions or constants.

    Examples:
        >>> import asknown as ak
        >>> ak.min_horizontal(ak.col("bars.open"), ak.col("bars.close"))
        ak.min_horizontal(ak.col("bars.open"), ak.col("bars.close"))
    """
    return _among("min_horizontal", values)


def max_horizontal(*values: Any) -> Expr:
    """The greatest of some values. Nulls are skipped.

    Args:
        values: Expressions or constants.

    Examples:
        >>> import asknown as ak
        >>> ak.max_horizontal(ak.col("price").diff(1), 0)
        ak.max_horizontal(ak.col("price").diff(1), 0)
    """
    return _among("max_horizontal", values)


def _among(name: str, values: tuple[Any, ...]) -> Expr:
    if len(values) == 1 and isinstance(values[0], list | tuple):
        values = tuple(values[0])
    operands = tuple(map(operand_of, values))
    if all(isinstance(operand, nodes.Constant) for operand in operands):
        raise InputError(f"ak.{name}() needs an expression among its values. Build one from ak.col().")
    return Expr(nodes.Choice(name, operands))
