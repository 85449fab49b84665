"""Binds an elementwise operator: its operands' types, its axis, and which operands set the anchor."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from datetime import date
from functools import partial
from typing import Any, NamedTuple

from asknown._model import nodes
from asknown._model.nodes import Node
from asknown._query.bind.types import constant, result_type
from asknown._query.evaluate.elementwise import Constant, Elementwise, OnOwnDates
from asknown._query.evaluate.filled import Filled
from asknown._query.evaluate.filtered import shared
from asknown._query.evaluate.series import Series, Stored
from asknown._query.fetch.axis import Axis, Observations, Periods
from asknown._query.fetch.stored import StoredColumn
from asknown._query.fetch.survey import Surveys
from asknown._time.duration import Duration
from asknown.errors import InputError

_FILLING = ("fill_null", "is_null", "coalesce")


class Operation(NamedTuple):
    """An elementwise operator with its operands bound."""

    type: str
    operator: str
    operands: tuple[Any, ...]
    arguments: tuple[Any, ...]


def operation(node: nodes.Elementwise, bind: Callable[[Node], Any]) -> Operation:
    """A constant takes the type that suits the values beside it."""
    bound = [None if isinstance(operand, nodes.Constant) else bind(operand) for operand in node.operands]
    values = [operand for place, operand in enumerate(bound) if not _is_condition(node, place)]
    beside = next((operand.type for operand in values if operand is not None), "")
    constants = [operand.value for operand in node.operands if isinstance(operand, nodes.Constant)]
    if not beside and any(isinstance(value, date | Duration) for value in constants):
        raise InputError(f"{node} chooses among constant times alone. Choose among numbers or texts instead.")
    operands = tuple(
        constant(node, operand.value, beside) if isinstance(operand, nodes.Constant) else made
        for operand, made in zip(node.operands, bound, strict=True)
    )
    operator, arguments = node.operator, node.arguments if isinstance(node, nodes.Unary) else ()
    if operator == "is_in":
        arguments = tuple(constant(node, each.value, beside) for each in arguments[0])
        for each in arguments:
            result_type(node, "==", [*operands, each])
    operator = "negate" if isinstance(node, nodes.Unary) and operator == "-" else operator
    return Operation(result_type(node, operator, operands, arguments), operator, operands, arguments)


def series_of(node: nodes.Elementwise | nodes.Call, bound: Operation, surveys: Surveys) -> Series:
    """A filled operand, or a branch of `when`, leaves the anchor to the others."""
    parts = [operand for operand in bound.operands if isinstance(operand, Series)]
    conditions = [operand for place, operand in enumerate(bound.operands) if _is_condition(node, place)]
    candidates = conditions or parts
    anchors = [part for part in candidates if not part.is_filled] or candidates
    _check_axes(node, parts)
    axis = _common_axis(anchors)

    def on_axis(operand: Series | Constant) -> Series | Constant:
        is_apart = isinstance(operand, Series) and isinstance(axis, Observations) and operand.axis != axis
        is_apart = is_apart and axis.frequency != "events"
        return OnOwnDates.of(operand, offsets=1) if is_apart and operand not in anchors else operand  # type: ignore[arg-type]

    operands = [on_axis(operand) for operand in bound.operands]
    series = Elementwise.of(bound.type, axis, bound.operator, operands, bound.arguments, anchors)
    if bound.operator not in _FILLING or axis.frequency in ("records", "events"):
        return series
    if len({part.axis for part in parts if isinstance(part.axis, Observations)}) > 1:
        raise InputError(
            f"{node} chooses among series that have dates of their own. Apply .latest() to each first."
        )
    columns = tuple(dict.fromkeys(column for part in parts for column in _stored_in(part)))
    needed = {column.source: surveys.of(column.source.dataset) for column in columns}
    surveys.preparations += [partial(needed[column.source].slowest, column.name) for column in columns]
    return Filled.of(series, tuple(parts), columns, needed, is_filled=True)


def _is_condition(node: nodes.Elementwise | nodes.Call, place: int) -> bool:
    return node.operator == "when" and place % 2 == 0 and place < len(node.operands) - 1


def _check_axes(node: Node, parts: Sequence[Series]) -> None:
    first = parts[0].axis
    for other in (part.axis for part in parts if part.axis != first):
        if (first.frequency, first.calendar.grid) != (other.frequency, other.calendar.grid):
            raise InputError(
                f"{node} combines periods that do not line up ({first.frequency} and {other.frequency}). "
                "Use .latest() on each side, or .resample() the higher frequency."
            )
        if first.frequency in ("records", "events") and len(shared([first, other]).sources) > 1:
            step = ".latest()" if first.frequency == "records" else "a window"
            raise InputError(
                f"{node} combines {first.frequency} of different sources. Apply {step} to each first."
            )


def _common_axis(parts: Sequence[Series]) -> Axis:
    # In an order of their own, so that a + b has the same calendar as b + a.
    axes = sorted((part.axis for part in parts), key=lambda axis: axis.calendar.zone or "")
    return axes[0] if isinstance(axes[0], Periods) else shared(axes)


def _stored_in(series: Series) -> Iterator[StoredColumn]:
    if isinstance(series, Stored):
        yield series.column
    elif isinstance(series, Filled):
        yield from series.columns
    else:
        held = (getattr(series, field.name) for field in fields(series))
        parts = (part for value in held for part in (value if isinstance(value, tuple) else [value]))
        for part in dict.fromkeys(part for part in parts if isinstance(part, Series)):
            yield from _stored_in(part)
