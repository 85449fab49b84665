"""Which types an operator takes, and which it gives."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date
from typing import Any

from asknown._model.nodes import COMPARISONS, Node
from asknown._query.evaluate.elementwise import Constant
from asknown._query.values import NUMERIC
from asknown._time.duration import DAY, Duration, duration
from asknown._time.parse import read_time
from asknown.errors import InputError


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
        return Constant(beside, value)
    kinds = ((bool, "boolean"), (int, "integer"), (float, "float"), (str, "text"), (date, "date"))
    return Constant(next((name for kind, name in kinds if isinstance(value, kind)), "duration"), value)


def result_type(node: Node, operator: str, operands: Sequence[Any]) -> str:
    types = [operand.type for operand in operands]
    if operator == "is_null":
        return "boolean"
    if operator in ("&", "|", "~"):
        if set(types) != {"boolean"}:
            raise InputError(
                f"{node}: {operator} takes booleans, not {' and '.join(types)}. "
                "Compare first, with each comparison in parentheses: (a > 0) & (b == 1)."
            )
        return "boolean"
    if operator in (*COMPARISONS, "fill_null"):
        if len(set(types)) > 1 and not set(types) <= set(NUMERIC):
            raise InputError(f"{node} puts {types[0]} beside {types[1]}. Use values of one type.")
        if operator != "fill_null":
            return "boolean"
        return types[0] if len(set(types)) == 1 else "float" if "float" in types else "integer"
    if operator != "/" or set(types) != {"duration"}:
        for kind in types:
            require_numbers(node, kind)
    return "float"


def require_numbers(node: Node, kind: str) -> None:
    if kind not in NUMERIC:
        fix = "Divide it by a duration, as in x.age() / '1d'." if kind == "duration" else "Compare it first."
        raise InputError(f"{node} needs numbers or booleans, not {kind}. {fix}")
