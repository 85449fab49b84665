"""What each elementwise operator does to columns. Null in, null out; so is an undefined result."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asknown._query.values import NUMERIC, Values, aligned, blank, defined, is_null, numbers, to_arrow
from asknown._time.duration import DAY
from asknown._time.times import Array

_ARITHMETIC: dict[str, Callable[..., Array]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": lambda base, power: np.power(base, power) + 0 * base * power,  # NumPy has NaN ** 0 == 1
    "pct_change": lambda now, before: now / before - 1,
    "negate": np.negative,
    "log": np.log,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "sign": np.sign,
    "round": lambda value, decimals: np.where(np.abs(value) < 2.0**52, np.round(value, decimals), value),
    "clip": lambda value, lower, upper: blank(np.fmin(np.fmax(value, lower), upper), np.isnan(value)),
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
# Each choice between two values, for NumPy's columns and for Arrow's.
_CHOICES: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "coalesce": (lambda left, right: np.where(np.isnan(left), right, left), pc.coalesce),
    "min_horizontal": (np.fmin, pc.min_element_wise),
    "max_horizontal": (np.fmax, pc.max_element_wise),
}
_TIME_PARTS: dict[str, Callable[[pa.Array], pa.Array]] = {
    "dt.year": pc.year,
    "dt.month": pc.month,
    "dt.day": pc.day,
    "dt.weekday": partial(pc.day_of_week, count_from_zero=False),
    "dt.hour": pc.hour,
}


def apply(
    operator: str, operands: Sequence[Values], types: Sequence[str], arguments: Sequence[Any] = ()
) -> Values:
    """The operator's result for each row of the operands, which have these types."""
    operands = aligned(*operands)
    if operator in _ARITHMETIC:
        return defined(_ARITHMETIC[operator](*map(_magnitudes, operands, types, strict=False), *arguments))
    if operator == "is_null":
        return is_null(operands[0]).astype(np.float64)
    if operator in ("filter", "paired"):
        return blank(operands[0], numbers(operands[1]) != 1 if operator == "filter" else is_null(operands[1]))
    if operator in _TIME_PARTS:
        times = to_arrow(operands[0], types[0])
        return numbers(
            _TIME_PARTS[operator](times.cast(pa.timestamp("us", *arguments)) if arguments else times)
        )
    if operator == "is_in":
        return _is_in(operands[0], types[0], arguments)
    if operator == "when":
        return _when(operands, types)
    alike = _alike(operands, types)
    is_numpy = isinstance(alike[0], np.ndarray)
    if operator not in _COMPARISONS:
        return reduce(_CHOICES["coalesce" if operator == "fill_null" else operator][not is_numpy], alike)
    if not is_numpy:
        return numbers(pc.call_function(_COMPARISONS[operator], alike))
    left, right = alike
    result = getattr(np, _COMPARISONS[operator])(left, right).astype(np.float64)
    return blank(result, np.isnan(left) | np.isnan(right))


def _magnitudes(values: Values, kind: str) -> Array:
    """A date counts microseconds here, as other times and durations do."""
    return numbers(values) * DAY if kind == "date" else numbers(values)


def _alike(operands: Sequence[Values], types: Sequence[str]) -> list[Any]:
    """The operands as NumPy's floats or, where those would lose something, all as Arrow's arrays."""
    if "float" in types or all(isinstance(operand, np.ndarray) for operand in operands):
        return list(map(numbers, operands))
    return [
        to_arrow(values, "integer" if kind in NUMERIC else kind)
        for values, kind in zip(operands, types, strict=True)
    ]


def _is_in(values: Values, kind: str, constants: Sequence[Any]) -> Values:
    found = np.zeros(len(values), bool)
    for constants_kind in {constant.type for constant in constants}:
        listed = pa.array([constant.value for constant in constants if constant.type == constants_kind])
        ours, theirs = _alike([values, listed], [kind, constants_kind])
        if isinstance(ours, np.ndarray):
            found |= np.isin(ours, theirs)
        else:
            theirs = theirs.cast(pa.int32()) if kind == "date" else theirs
            found |= pc.is_in(ours, theirs.cast(ours.type)).to_numpy(zero_copy_only=False)
    return blank(found.astype(np.float64), is_null(values))


def _when(operands: Sequence[Values], types: Sequence[str]) -> Values:
    """The operands are conditions, each followed by its value, and perhaps a last value for the other rows."""
    conditions = [numbers(condition) == 1 for condition in operands[:-1:2]]
    places = [*range(1, len(operands), 2), *([-1] if len(operands) % 2 else [])]
    values = _alike([operands[place] for place in places], [types[place] for place in places])
    if isinstance(values[0], np.ndarray):
        return np.select(conditions, values[: len(conditions)], values[-1] if len(operands) % 2 else np.nan)
    return pc.case_when(pc.make_struct(*conditions), *values)
