"""Expressions as immutable data. A node checks itself when built, and prints as it is written."""

import json
import keyword
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import date
from functools import cached_property
from typing import Any, Literal

from asknown._model.functions import Function
from asknown._time.duration import Duration
from asknown.errors import InputError

MAX_DEPTH = 150
MAX_SIZE = 10_000
MAX_PERIODS = 100_000

Shape = Literal["constant", "series", "value", "label"]
_SHAPES: tuple[Shape, ...] = ("constant", "series", "value", "label")

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_PRECEDENCE = {**dict.fromkeys(COMPARISONS, 0), "|": 1, "&": 2, "+": 3, "-": 3, "*": 4, "/": 4, "**": 6}
_PREFIX, ATOM = 5, 7
_IN_PLACE = "Apply it to the series itself, in place of what picks the period now."


@dataclass(frozen=True, eq=False)
class Node:
    """Two nodes are equal if they print alike and hold the same functions, which print only their names."""

    def __post_init__(self) -> None:
        if self.depth > MAX_DEPTH or self.size > MAX_SIZE:
            raise InputError(
                f"The expression is past the limit of {MAX_DEPTH} levels or {MAX_SIZE:,} terms. "
                "Split it into several features."
            )
        self.check()
        str(self)  # printed now, while the operands' texts are at hand, so that printing never recurses

    def check(self) -> None:
        pass

    def spell(self) -> str:
        raise NotImplementedError

    @property
    def operands(self) -> tuple[Node, ...]:
        return ()

    @property
    def precedence(self) -> int:
        return ATOM

    @cached_property
    def shape(self) -> Shape:
        return max((operand.shape for operand in self.operands), key=_SHAPES.index)

    @cached_property
    def depth(self) -> int:
        return 1 + max((operand.depth for operand in self.operands), default=0)

    @cached_property
    def size(self) -> int:
        return 1 + sum(operand.size for operand in self.operands)

    @cached_property
    def vintage_picks(self) -> tuple[PicksVintage, ...]:
        """The calls in it that take each period from a vintage of its own."""
        return tuple(pick for operand in self.operands for pick in operand.vintage_picks)

    @cached_property
    def functions(self) -> tuple[Function, ...]:
        """The user's functions in it, in the order in which it prints them."""
        return tuple(function for operand in self.operands for function in operand.functions)

    @cached_property
    def has_trailing_window(self) -> bool:
        """If so, it may turn out to be one value for each decision, once its datasets are known."""
        return isinstance(self, Trailing) or any(operand.has_trailing_window for operand in self.operands)

    def with_operands(self, operands: Mapping[Node, Node]) -> Node:
        """The same node, with each operand replaced as given."""

        def replaced(value: Any) -> Any:
            if type(value) is tuple:
                return tuple(map(replaced, value))
            if isinstance(value, Mapping):
                return {name: replaced(each) for name, each in value.items()}
            return operands.get(value, value) if isinstance(value, Node) else value

        return replace(self, **{each.name: replaced(getattr(self, each.name)) for each in fields(self)})

    @cached_property
    def _text(self) -> str:
        return self.spell()

    def __str__(self) -> str:
        return self._text

    def __hash__(self) -> int:
        return hash(self._text)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self._text == other._text and self.functions == other.functions

    def within(self, precedence: int) -> str:
        return str(self) if self.precedence >= precedence else f"({self})"


def spell(value: Any) -> str:
    if isinstance(value, Node):
        return str(value)
    if isinstance(value, list):
        return f"[{', '.join(map(str, value))}]"
    if isinstance(value, Duration):
        value = value.text
    elif isinstance(value, date):
        value = value.isoformat()
    if isinstance(value, float) and abs(value) == float("inf"):
        return "1e999" if value > 0 else "-1e999"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


def call(method: str, *arguments: Any, **options: Any) -> str:
    given = [f"{name}={spell(value)}" for name, value in options.items() if value is not None]
    return f".{method}({', '.join([*map(spell, arguments), *given])})"


@dataclass(frozen=True, eq=False)
class Constant(Node):
    value: bool | int | float | str | date | Duration
    shape = "constant"

    @property
    def precedence(self) -> int:
        return _PREFIX if str(self).startswith("-") else ATOM

    def spell(self) -> str:
        return spell(self.value)


@dataclass(frozen=True, eq=False)
class Column(Node):
    name: str
    where: tuple[tuple[str, str | int | Node], ...] = ()
    shape = "series"

    def spell(self) -> str:
        fixed = ", ".join(
            f"{key}={spell(value)}" if _is_keyword_argument(key) else f"**{{{spell(key)}: {spell(value)}}}"
            for key, value in self.where
        )
        return f"ak.col({spell(self.name)})" + (f".where({fixed})" if fixed else "")


def _is_keyword_argument(name: str) -> bool:
    return name.isascii() and name.isidentifier() and not keyword.iskeyword(name)


@dataclass(frozen=True, eq=False)
class Binary(Node):
    operator: str
    left: Node
    right: Node

    @property
    def operands(self) -> tuple[Node, ...]:
        return self.left, self.right

    @property
    def precedence(self) -> int:
        return _PRECEDENCE.get(self.operator, ATOM)

    def check(self) -> None:
        if (
            self.operator == "fill_null"
            and self.left.shape == self.right.shape == "series"
            and not self.has_trailing_window
        ):
            raise InputError(
                f"A series is filled with a constant, not with {self.right}. "
                "To fall back on another series period by period, write ak.coalesce(a, b)."
            )

    def spell(self) -> str:
        if self.operator == "fill_null":
            return f"{self.left.within(ATOM)}.fill_null({self.right})"
        groups_left = self.operator not in (*COMPARISONS, "**")
        left = self.left.within(self.precedence + (not groups_left))
        return f"{left} {self.operator} {self.right.within(self.precedence + 1)}"


@dataclass(frozen=True, eq=False)
class Method(Node):
    """A node with one operand, written after it."""

    operand: Node

    @property
    def operands(self) -> tuple[Node, ...]:
        return (self.operand,)


@dataclass(frozen=True, eq=False)
class Unary(Method):
    operator: str
    arguments: tuple[Any, ...] = ()

    @property
    def precedence(self) -> int:
        return _PREFIX if self.operator in "-~" else ATOM

    def spell(self) -> str:
        if self.operator in "-~":
            return self.operator + self.operand.within(_PREFIX)
        return self.operand.within(ATOM) + call(self.operator, *self.arguments)


@dataclass(frozen=True, eq=False)
class Clip(Method):
    """A value between two bounds, of which one may be missing."""

    lower: Node | None
    upper: Node | None
    operator = "clip"

    @property
    def operands(self) -> tuple[Node, ...]:
        return self.operand, self.lower or Constant(-math.inf), self.upper or Constant(math.inf)

    def spell(self) -> str:
        bounds = (
            f"{name}={bound}" for name, bound in (("lower", self.lower), ("upper", self.upper)) if bound
        )
        return f"{self.operand.within(ATOM)}.clip({', '.join(bounds)})"


@dataclass(frozen=True, eq=False)
class Choice(Node):
    """One of several values. Those of `when` each follow their condition, but for a last one that needs none."""

    operator: str
    among: tuple[Node, ...]

    @property
    def operands(self) -> tuple[Node, ...]:
        return self.among

    def spell(self) -> str:
        if self.operator != "when":
            return f"ak.{self.operator}({', '.join(map(str, self.among))})"
        methods = ["when", "then"] * (len(self.among) // 2) + ["otherwise"]
        return "ak" + "".join(
            f".{method}({operand})" for method, operand in zip(methods, self.among, strict=False)
        )


Elementwise = Binary | Unary | Clip | Choice


@dataclass(frozen=True, eq=False)
class Call(Method):
    """An operator that needs its operand's periods. Its subclass says where in a chain it may stand."""

    operator: str
    arguments: tuple[Any, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    statistic: str = ""
    statistic_arguments: tuple[Any, ...] = ()

    @cached_property
    def functions(self) -> tuple[Function, ...]:
        return *super().functions, *(each for each in self.arguments if isinstance(each, Function))

    @property
    def operands(self) -> tuple[Node, ...]:
        arguments = (*self.arguments, *self.statistic_arguments)
        return self.operand, *(each for each in arguments if isinstance(each, Node))

    def suffix(self) -> str:
        statistic = call(self.statistic, *self.statistic_arguments) if self.statistic else ""
        return call(self.operator, *self.arguments, **self.options) + statistic

    def spell(self) -> str:
        return self.operand.within(ATOM) + self.suffix()

    def check(self) -> None:
        for operand in (operand for operand in self.operands if operand.shape != "series"):
            raise InputError(
                f"{self.suffix()} applies to a series, but {operand} is one value for each decision. "
                + self.advice()
            )

    def advice(self) -> str:
        return "Put it earlier in the chain."


class LooksBack(Call):
    """Reads earlier periods."""

    def check(self) -> None:
        super().check()
        for pick in self.vintage_picks:
            if not pick.options["mix_vintages"]:
                raise InputError(
                    f"{self} would mix vintages, as {pick.suffix()} takes each period from another one. Put "
                    f"{self.suffix()} before it or, if the series is never rebased and you mean to mix them, "
                    f"write {call(pick.operator, *pick.arguments, mix_vintages=True)}."
                )


class Trailing(LooksBack):
    """A window that ends with each period of a series or, on an event log, at the decision."""

    def at_decision(self) -> Node:
        """The same window over an event log."""
        return _OverEvents(*(getattr(self, each.name) for each in fields(self)))


class _OverEvents(LooksBack):
    shape: Shape = "value"


class Filter(Call):
    """Applies to series, features and labels alike."""

    def check(self) -> None:
        pass


class PicksVintage(Call):
    """Takes each period from a vintage of its own."""

    @cached_property
    def vintage_picks(self) -> tuple[PicksVintage, ...]:
        return (self,)

    def check(self) -> None:
        super().check()
        if self.operand.vintage_picks:
            raise InputError(f"{self} picks a vintage twice. Keep one .nth_release() or .at_age().")


class Pick(Call):
    """One period for each decision, as known then."""

    shape = "value"

    def advice(self) -> str:
        return super().advice() if isinstance(self.operand, Timing) else _IN_PLACE


class Timing(Call):
    """A fact about the period that is picked."""

    shape = "value"

    def check(self) -> None:
        if not isinstance(self.operand, Pick):
            super().check()

    def advice(self) -> str:
        if self.operand.shape != "label":
            return super().advice()
        return "A label has .observed_at(), and its column _known_at says when it was out."


class LabelPeriod(Call):
    """The period that a label is about."""

    shape = "label"

    def check(self) -> None:
        pass


class AsKnown(Timing):
    """The value at the period that is picked, as it stood at the decision."""

    def advice(self) -> str:
        return "Apply it to each series that the label reads at the decision."


class Restated(AsKnown):
    """The value at the period that is picked, from the label's vintage."""

    shape: Shape = "label"  # type: ignore[assignment]


class Label(Call):
    """The only nodes that look ahead."""

    shape = "label"

    def advice(self) -> str:
        return _IN_PLACE


def walk(node: Node) -> Iterator[Node]:
    """The node, and then all that it is made of."""
    yield node
    for operand in node.operands:
        yield from walk(operand)


def datasets_of(node: Node) -> list[str]:
    return [part.name.partition(".")[0] for part in walk(node) if isinstance(part, Column)]
