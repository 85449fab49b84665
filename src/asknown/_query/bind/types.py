"""Which types an operator takes, and which it gives."""

from collections.abc import Sequence
from datetime import date
from typing import Any

from asknown._model.nodes import COMPARISONS, Node
from asknown._query.evaluate.elementwise import Constant
from asknown._query.values import NUMERIC
from asknown._time.duration import DAY, Duration, duration
from asknown._time.parse import read_time
from asknown.errors import InputError

_TIMES = ("date", "timestamp")


def constant(node: Node, value: Any, beside: str) -> Constant:
    """A literal, at the type that suits the other operand."""
    if beside == "duration" and isinstance(value, str | Duration):
        length = value if isinstance(value, Duration) else duration(value)
        if length.months:
            raise InputError(f"{node}: months differ in length, so give {length.text!r} in days.")
        return Constant(beside, length.micros)
    if beside in ("date", "timestamp") and isinstance(value, str | date):
        time = read_time(value, str(node)).midnights_as_dates()
        if time.named:
            raise InputError(
                f"{node}: {value!r} is a period, which has many days. Give the date to compare with."
            )
        if time.kind != ("date" if beside == "date" else "zoned"):
            wanted = "a date" if beside == "date" else "a timestamp with a zone"
            raise InputError(f"{node}: {time.text()} does not go with a {beside}. Give {wanted}.")
        return Constant(beside, int(time.micros[0]) // (DAY if beside == "date" else 1))
    if beside == "boolean" and isinstance(value, int | float) and value in (0, 1):
        return Constant(beside, int(value))
    kinds = ((bool, "boolean"), (int, "integer"), (float, "float"), (str, "text"), (date, "date"))
    return Constant(next((name for kind, name in kinds if isinstance(value, kind)), "duration"), value)


def result_type(node: Node, operator: str, operands: Sequence[Any], arguments: Sequence[Any] = ()) -> str:
    """The type that an elementwise operator gives, or a refusal of its operands' types."""
    types = [operand.type for operand in operands]
    if operator in ("is_null", "is_in"):
        return "boolean"
    if operator in ("&", "|", "~"):
        _require_booleans(node, operator, types)
        return "boolean"
    if operator == "when":
        _require_booleans(node, "ak.when()", types[:-1:2])
        return _common_type(node, types[1::2] + types[-1:])
    if operator in COMPARISONS:
        _common_type(node, types)
        return "boolean"
    if operator in ("fill_null", "coalesce", "min_horizontal", "max_horizontal"):
        return _common_type(node, types)
    if operator.startswith("dt."):
        wanted = ("timestamp",) if operator == "dt.hour" or arguments else _TIMES
        if types[0] not in wanted:
            raise InputError(f"{node} needs a {' or a '.join(wanted)}, not {types[0]}.")
        return "integer"
    if operator == "-" and set(types) <= set(_TIMES):
        return "duration"
    if set(types) == {"duration"} and operator in ("+", "-", "negate", "abs", "/"):
        return "float" if operator == "/" else "duration"
    for kind in types:
        require_numbers(node, kind)
    return "float"


def _require_booleans(node: Node, what: str, types: Sequence[str]) -> None:
    if set(types) != {"boolean"}:
        raise InputError(
            f"{node}: {what} takes booleans, not {' and '.join(types)}. "
            "Compare first, with each comparison in parentheses: (a > 0) & (b == 1)."
        )


def _common_type(node: Node, types: Sequence[str]) -> str:
    first, *others = dict.fromkeys(types)
    if others and not set(types) <= set(NUMERIC):
        raise InputError(f"{node} puts {first} beside {others[0]}. Use values of one type.")
    return first if not others else "float" if "float" in types else "integer"


def require_numbers(node: Node, kind: str) -> None:
    if kind not in NUMERIC:
        fix = "Divide it by a duration, as in x.age() / '1d'." if kind == "duration" else "Compare it first."
        raise InputError(f"{node} needs numbers or booleans, not {kind}. {fix}")
