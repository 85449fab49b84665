"""Windows that wait for a statistic, and the methods of an expression that open them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, Self, TypeVar

from asknown._model import nodes
from asknown._model.arguments import Length, count_or_duration, whole_number
from asknown._model.nodes import Node
from asknown._time.duration import Duration
from asknown._time.frequency import frequency_name
from asknown.errors import InputError

E = TypeVar("E", bound="WindowMethods")


@dataclass(frozen=True, eq=False, repr=False)
class WindowMethods:
    """The part of `Expr` that summarises several periods or events."""

    node: Node

    def rolling(self, n: int | Length, min_periods: int | None = None) -> Window[Self]:
        """The n periods that end with each one or, on events, the duration that ends at the decision."""
        length = count_or_duration(n, "rolling")
        if min_periods is not None:
            if isinstance(length, Duration):
                raise InputError(f"min_periods counts periods, so it does not go with rolling({n!r}).")
            min_periods = whole_number(min_periods, "min_periods", 1, length)
        return Window(
            self, partial(nodes.LooksBack, self.node, "rolling", (length,), {"min_periods": min_periods})
        )

    def resample(self, frequency: str) -> Window[Self]:
        """To a lower frequency, keeping complete periods only."""
        return Window(self, partial(nodes.LooksBack, self.node, "resample", (frequency_name(frequency),), {}))


@dataclass(frozen=True, eq=False, repr=False)
class Moments(Generic[E]):
    """Several values, waiting for a statistic."""

    _operand: E
    _build: Callable[..., Node]
    """It takes the statistic's name and its arguments."""

    def __repr__(self) -> str:
        return str(self.mean()).removesuffix(".mean()")

    def _of(self, statistic: str, *arguments: Any) -> E:
        return type(self._operand)(self._build(statistic, arguments))

    def mean(self) -> E:
        """The mean of the values."""
        return self._of("mean")

    def sum(self) -> E:
        """The sum of the values."""
        return self._of("sum")

    def std(self) -> E:
        """The sample standard deviation, which divides by n - 1."""
        return self._of("std")


class Window(Moments[E]):
    """Several periods or events, waiting for a statistic."""

    def min(self) -> E:
        """The least value."""
        return self._of("min")

    def max(self) -> E:
        """The greatest value."""
        return self._of("max")

    def count(self) -> E:
        """How many values there are."""
        return self._of("count")

    def last(self) -> E:
        """The newest value."""
        return self._of("last")
