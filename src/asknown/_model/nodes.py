"""Expressions as immutable data. A node checks itself when built, and prints as it is written."""

from __future__ import annotations

import json
import keyword
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any, Literal

from asknown._time.duration import Duration
from asknown.errors import InputError

MAX_DEPTH = 150
MAX_SIZE = 10_000
MAX_PERIODS = 100_000

Shape = Literal["constant", "series", "value", "label"]
_SHAPES: tuple[Shape, ...] = ("constant", "series", "value", "label")

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_PRECEDENCE = {**dict.fromkeys(COMPARISONS, 0), "|": 1, "&": 2, "+": 3, "-": 3, "*": 4, "/": 4, "**": 6}
_PREFIX, _ATOM = 5, 7


@dataclass(frozen=True, eq=False)
class Node:
    """Two nodes are equal if they print alike."""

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
        return _ATOM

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
    def picks_vintages(self) -> bool:
        return isinstance(self, NthRelease) or any(operand.picks_vintages for operand in self.operands)

    @cached_property
    def _text(self) -> str:
        return self.spell()

    def __str__(self) -> str:
        return self._text

    def __hash__(self) -> int:
        return hash(self._text)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self._text == other._text

    def within(self, precedence: int) -> str:
        return str(self) if self.precedence >= precedence else f"({self})"


def spell(value: Any) -> str:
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
        return _PREFIX if str(self).startswith("-") else _ATOM

    def spell(self) -> str:
        return spell(self.value)


@dataclass(frozen=True, eq=False)
class Column(Node):
    name: str
    where: tuple[tuple[str, str | int], ...] = ()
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
        return _PRECEDENCE.get(self.operator, _ATOM)

    def check(self) -> None:
        if self.operator == "fill_null" and self.left.shape == self.right.shape == "series":
            raise InputError(
                f"A series is filled with a constant, not with {self.right}. "
                "To fall back on another series, write a.latest().fill_null(b.latest())."
            )

    def spell(self) -> str:
        if self.operator == "fill_null":
            return f"{self.left.within(_ATOM)}.fill_null({self.right})"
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

    def suffix(self) -> str:
        raise NotImplementedError

    def spell(self) -> str:
        return self.operand.within(_ATOM) + self.suffix()


@dataclass(frozen=True, eq=False)
class Unary(Method):
    operator: Literal["-", "~", "log", "abs", "is_null"]

    @property
    def precedence(self) -> int:
        return _PREFIX if self.operator in "-~" else _ATOM

    def spell(self) -> str:
        if self.operator in "-~":
            return self.operator + self.operand.within(_PREFIX)
        return self.operand.within(_ATOM) + call(self.operator)


@dataclass(frozen=True, eq=False)
class OfSeries(Method):
    """A node that needs its operand's periods."""

    def check(self) -> None:
        if self.operand.shape == "series":
            return
        advice = "Put it earlier in the chain."
        if isinstance(self, Timing) and self.operand.shape == "label":
            advice = "A label's periods count from the decision's own, and its column _known_at says when it was out."
        elif isinstance(self, Latest | At | Exact | Within | AnyWithin) and not (
            isinstance(self, Latest | At) and isinstance(self.operand, Timing)
        ):
            advice = "Apply it to the series itself, in place of what picks the period now."
        raise InputError(
            f"{self.suffix()} applies to a series, but {self.operand} is one value for each decision. {advice}"
        )


@dataclass(frozen=True, eq=False)
class LooksBack(OfSeries):
    def check(self) -> None:
        super().check()
        if self.operand.picks_vintages:
            raise InputError(
                f"{self} would mix vintages, as each period's nth release comes from another one. "
                f"Put {self.suffix()} before .nth_release()."
            )


@dataclass(frozen=True, eq=False)
class Shift(LooksBack):
    operator: Literal["lag", "diff", "pct_change"]
    periods: int

    def suffix(self) -> str:
        return call(self.operator, self.periods)


@dataclass(frozen=True, eq=False)
class Rolling(LooksBack):
    length: int | Duration
    min_periods: int | None
    statistic: str

    @cached_property
    def shape(self) -> Shape:
        return "value" if isinstance(self.length, Duration) else "series"

    def suffix(self) -> str:
        return call("rolling", self.length, min_periods=self.min_periods) + call(self.statistic)


@dataclass(frozen=True, eq=False)
class Resample(LooksBack):
    frequency: str
    statistic: str

    def suffix(self) -> str:
        return call("resample", self.frequency) + call(self.statistic)


@dataclass(frozen=True, eq=False)
class NthRelease(OfSeries):
    n: int

    def check(self) -> None:
        super().check()
        if self.operand.picks_vintages:
            raise InputError(f"{self} picks a vintage twice. Keep one .nth_release().")

    def suffix(self) -> str:
        return call("nth_release", self.n)


@dataclass(frozen=True, eq=False)
class Settled(OfSeries):
    after: Duration

    def suffix(self) -> str:
        return call("settled", self.after)


@dataclass(frozen=True, eq=False)
class Latest(OfSeries):
    max_age: Duration | None = None
    shape = "value"

    def suffix(self) -> str:
        return call("latest", max_age=self.max_age)


@dataclass(frozen=True, eq=False)
class At(OfSeries):
    offset: int
    shape = "value"

    def suffix(self) -> str:
        return call("at", self.offset)


@dataclass(frozen=True, eq=False)
class Timing(OfSeries):
    fact: Literal["observed_at", "released_at", "age"]
    shape = "value"

    def check(self) -> None:
        if not isinstance(self.operand, Latest | At):
            super().check()

    def suffix(self) -> str:
        return call(self.fact)


@dataclass(frozen=True, eq=False)
class Exact(OfSeries):
    horizon: int
    shape = "label"

    def suffix(self) -> str:
        return call("exact", self.horizon)


@dataclass(frozen=True, eq=False)
class Within(OfSeries):
    horizon: int | Duration
    statistic: str
    shape = "label"

    def suffix(self) -> str:
        return call("within", self.horizon) + call(self.statistic)


@dataclass(frozen=True, eq=False)
class AnyWithin(OfSeries):
    horizon: int | Duration
    wait: Duration | None = None
    gaps: str | None = None
    shape = "label"

    def suffix(self) -> str:
        return call("any_within", self.horizon, wait=self.wait, gaps=self.gaps)


def datasets_of(node: Node) -> list[str]:
    if isinstance(node, Column):
        return [node.name.partition(".")[0]]
    return [name for operand in node.operands for name in datasets_of(operand)]
