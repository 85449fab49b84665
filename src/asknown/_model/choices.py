"""Functions that choose, for each period or decision, among the values of several expressions."""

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
        >>> change = north.diff(1)
        >>> view.read({"change": change, "gain": ak.when(change > 0).then(change).otherwise(0)}, start="2024-02")
          observed_at  change  gain
        0  2024-02-01     9.0   9.0
        1  2024-03-01    -5.0   0.0
        2  2024-04-01     3.0   3.0
    """
    return When((node_of(condition, "The condition"),))


@dataclass(frozen=True, eq=False, repr=False)
class When:
    """A condition that waits for its value.

    Examples:
        >>> view.read({"units": north, "high": ak.when(north > 15).then(north)})
          observed_at  units  high
        0  2024-01-01     11  <NA>
        1  2024-02-01     20    20
        2  2024-03-01     15  <NA>
        3  2024-04-01     18    18
    """

    _operands: tuple[Node, ...]

    def __repr__(self) -> str:
        return str(self.then(0)).removesuffix(".then(0)")

    def then(self, value: Any) -> Then:
        """Gives the value for where the condition is true.

        Args:
            value: An expression or a constant.

        Examples:
            >>> view.read({"size": ak.when(north > 15).then("large").otherwise("small")})["size"].tolist()
            ['small', 'large', 'small', 'large']
        """
        return Then(nodes.Choice("when", (*self._operands, operand_of(value))))


class Then(Expr):
    """A choice that is null where no condition is true, unless it goes on.

    Examples:
        >>> view.read({"units": north, "low": ak.when(north < 15).then(north)})
          observed_at  units   low
        0  2024-01-01     11    11
        1  2024-02-01     20  <NA>
        2  2024-03-01     15  <NA>
        3  2024-04-01     18  <NA>
    """

    def when(self, condition: Expr) -> When:
        """Adds a condition, for where the earlier ones are not true.

        Args:
            condition: A boolean expression.

        Examples:
            >>> size = ak.when(north > 18).then("large").when(north > 12).then("medium").otherwise("small")
            >>> view.read({"size": size})["size"].tolist()
            ['small', 'large', 'medium', 'medium']
        """
        return When((*self.node.operands, node_of(condition, "The condition")))

    def otherwise(self, value: Any) -> Expr:
        """Gives the value for where no condition is true.

        Args:
            value: An expression, a constant, or None for null.

        Examples:
            >>> view.read({"units": ak.when(north > 15).then(north).otherwise(0)})["units"].tolist()
            [0, 20, 0, 18]
        """
        last = () if value is None else (operand_of(value),)
        return Expr(nodes.Choice("when", (*self.node.operands, *last)))


def coalesce(*values: Any) -> Expr:
    """The first of some values that is not null.

    Args:
        values: Expressions or constants, in order of preference.

    Examples:
        >>> view.read({"units": north, "before": ak.coalesce(north.lag(1), north)})
          observed_at  units  before
        0  2024-01-01     11      11
        1  2024-02-01     20      11
        2  2024-03-01     15      20
        3  2024-04-01     18      15
    """
    return _among("coalesce", values)


def min_horizontal(*values: Any) -> Expr:
    """The least of some values. Nulls are skipped.

    Args:
        values: Expressions or constants.

    Examples:
        >>> view.read({"units": north, "least": ak.min_horizontal(north, north.lag(1))})
          observed_at  units  least
        0  2024-01-01     11     11
        1  2024-02-01     20     11
        2  2024-03-01     15     15
        3  2024-04-01     18     15
    """
    return _among("min_horizontal", values)


def max_horizontal(*values: Any) -> Expr:
    """The greatest of some values. Nulls are skipped.

    Args:
        values: Expressions or constants.

    Examples:
        >>> view.read({"units": north, "most": ak.max_horizontal(north, north.lag(1))})
          observed_at  units  most
        0  2024-01-01     11    11
        1  2024-02-01     20    20
        2  2024-03-01     15    20
        3  2024-04-01     18    18
    """
    return _among("max_horizontal", values)


def _among(name: str, values: tuple[Any, ...]) -> Expr:
    if len(values) == 1 and isinstance(values[0], list | tuple):
        values = tuple(values[0])
    operands = tuple(map(operand_of, values))
    if all(isinstance(operand, nodes.Constant) for operand in operands):
        raise InputError(f"ak.{name}() needs an expression among its values. Build one from ak.col().")
    return Expr(nodes.Choice(name, operands))
