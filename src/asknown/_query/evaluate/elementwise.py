"""Operators that need no other period. Null in, null out; so is an undefined result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asknown._query.evaluate.questions import Question
from asknown._query.evaluate.series import Series, retreat
from asknown._query.fetch.axis import Axis
from asknown._query.fetch.points import Points
from asknown._query.fetch.readings import Readings, sources_of
from asknown._query.values import (
    ARROW_TYPES,
    LARGEST_EXACT,
    NUMERIC,
    Values,
    aligned,
    blank,
    defined,
    is_null,
    numbers,
    to_arrow,
)
from asknown._time.times import Array

_ARITHMETIC: dict[str, Any] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": lambda base, power: np.power(base, power) + 0 * base * power,  # NumPy has NaN ** 0 == 1
    "pct_change": lambda now, before: now / before - 1,
    "negate": np.negative,
    "log": np.log,
    "abs": np.abs,
    "&": np.minimum,
    "|": np.maximum,
    "~": lambda value: 1 - value,
}
_COMPARISONS = {
    "==": "equal",
    "!=": "not_equal",
    "<": "less",
    "<=": "less_equal",
    ">": "greater",
    ">=": "greater_equal",
}


@dataclass(frozen=True)
class Constant:
    type: str
    value: Any

    def values(self, where: Any) -> Values:
        if self.type in NUMERIC and (self.type == "float" or abs(self.value) <= LARGEST_EXACT):
            return np.broadcast_to(np.float64(self.value), len(where))
        return pa.repeat(pa.scalar(self.value, ARROW_TYPES[self.type]), len(where))


def apply(operator: str, operands: Sequence[Values], types: Sequence[str]) -> Values:
    """The operator's result for each row of the operands, which have these types."""
    operands = aligned(*operands)
    if operator == "is_null":
        return is_null(operands[0]).astype(np.float64)
    if operator in _ARITHMETIC:
        return defined(_ARITHMETIC[operator](*map(numbers, operands)))
    if "float" in types or all(isinstance(operand, np.ndarray) for operand in operands):
        left, right = map(numbers, operands)
        if operator == "fill_null":
            return np.where(np.isnan(left), right, left)
        result = getattr(np, _COMPARISONS[operator])(left, right).astype(np.float64)
        return blank(result, np.isnan(left) | np.isnan(right))
    exact = [
        to_arrow(values, "integer" if kind in NUMERIC else kind)
        for values, kind in zip(operands, types, strict=True)
    ]
    return (
        pc.coalesce(*exact)
        if operator == "fill_null"
        else numbers(pc.call_function(_COMPARISONS[operator], exact))
    )


@dataclass(eq=False)
class Elementwise(Series):
    operator: str
    operands: tuple[Series | Constant, ...]

    @classmethod
    def of(cls, kind: str, axis: Axis, operator: str, operands: Sequence[Series | Constant]) -> Elementwise:
        """An operand on another axis does its own looking back, so its offsets are not this series'."""
        parts = [operand for operand in operands if isinstance(operand, Series)]
        offsets = reduce(or_, (part.offsets for part in parts if part.axis == axis), 1)
        causal, costly = all(part.causal for part in parts), any(part.costly for part in parts)
        return cls(
            kind,
            axis,
            sources_of(parts),
            operator,
            tuple(operands),
            causal=causal,
            offsets=offsets,
            costly=costly,
        )

    @property
    def series(self) -> list[Series]:
        return [operand for operand in self.operands if isinstance(operand, Series)]

    def newest(self, readings: Readings, upper: Array | None) -> Points:
        first, *others = self.series
        found = first.anchor(readings) if upper is None else first.newest(readings, upper)
        if not others or (upper is None and others[0].anchor(readings) is found):
            return found
        return retreat(
            found, first.newest, lambda points: others[0].newest(points.readings, points.period).period
        )

    def _values(self, points: Points) -> Values:
        operands = [operand.values(points) for operand in self.operands]
        return apply(self.operator, operands, [operand.type for operand in self.operands])

    def _ask(self, question: Question, points: Points) -> Array:
        return reduce(question.combine, aligned(*(operand.ask(question, points) for operand in self.series)))
