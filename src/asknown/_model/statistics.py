"""Windows that wait for a statistic. Every statistic skips nulls."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from asknown._model.arguments import number
from asknown._model.nodes import Node
from asknown.errors import InputError

E = TypeVar("E")


@dataclass(frozen=True, eq=False, repr=False)
class Moments(Generic[E]):
    """Several values, which may have weights, waiting for a statistic."""

    _operand: E
    _build: Callable[..., Node]
    """It takes the statistic's name and its arguments."""

    def __repr__(self) -> str:
        return str(self.mean()).removesuffix(".mean()")

    def _of(self, statistic: str, *arguments: Any) -> E:
        expression: Callable[[Node], E] = type(self._operand)
        return expression(self._build(statistic, arguments))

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

    def median(self) -> E:
        """The middle value, or the mean of the two in the middle."""
        return self._of("median")

    def quantile(self, q: float) -> E:
        """The value below which a share of the values lies. Between two values it is interpolated linearly.

        Args:
            q: The share, from 0 to 1.

        Examples:
            >>> import asknown as ak
            >>> ak.col("price").rolling(20).quantile(0.8)
            ak.col("price").rolling(20).quantile(0.8)
        """
        return self._of("quantile", number(q, "quantile", 0, 1))

    def first(self) -> E:
        """The oldest value, which may be text."""
        return self._of("first")

    def last(self) -> E:
        """The newest value, which may be text."""
        return self._of("last")

    def n_unique(self) -> E:
        """How many different values there are. They may be text."""
        return self._of("n_unique")

    def mode(self) -> E:
        """The most frequent value, or the least of them if several are. It may be text."""
        return self._of("mode")

    def rank(self) -> E:
        """The newest value's rank, from 1 for the least. Equal values share the mean of their ranks."""
        return self._of("rank")

    def arg_min(self) -> E:
        """How many of the window's periods or events come before the first one with the least value."""
        return self._of("arg_min")

    def arg_max(self) -> E:
        """How many of the window's periods or events come before the first one with the greatest value."""
        return self._of("arg_max")

    def slope(self) -> E:
        """The slope of the least-squares line: the change for each period or, on events, for each day."""
        return self._of("slope")

    def corr(self, other: E) -> E:
        """Pearson's correlation with another series, over the periods or events in which both have a value.

        Args:
            other: A series with the same periods, or another column of the same log.

        Examples:
            >>> import asknown as ak
            >>> ak.col("bars.close").rolling(20).corr(ak.col("bars.volume").log())
            ak.col("bars.close").rolling(20).corr(ak.col("bars.volume").log())
        """
        return self._with("corr", other)

    def cov(self, other: E) -> E:
        """The sample covariance with another series, which divides by n - 1.

        Args:
            other: As in `corr`.

        Examples:
            >>> import asknown as ak
            >>> ak.col("stock").rolling(60).cov(ak.col("market"))
            ak.col("stock").rolling(60).cov(ak.col("market"))
        """
        return self._with("cov", other)

    def _with(self, statistic: str, other: Any) -> E:
        if not isinstance(node := getattr(other, "node", None), Node):
            raise InputError(
                f"{statistic}({other!r:.80}) takes a series with no window of its own, "
                f"as in a.rolling(20).{statistic}(b)."
            )
        return self._of(statistic, node)
