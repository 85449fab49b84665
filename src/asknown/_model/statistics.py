"""Windows that wait for a statistic. Every statistic skips nulls."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from asknown._model.arguments import number
from asknown._model.nodes import Node
from asknown.errors import InputError

E = TypeVar("E")


@dataclass(frozen=True, eq=False, repr=False)
class Moments(Generic[E]):
    """Several values, which may have weights, waiting for a statistic.

    Examples:
        >>> view.read({"mean": north.ewm(span=3).mean()})["mean"].round(1).tolist()
        [11.0, 17.0, 15.9, 17.0]
    """

    _operand: E
    _build: Callable[..., Node]
    """It takes the statistic's name and its arguments."""

    def __repr__(self) -> str:
        return str(self.mean()).removesuffix(".mean()")

    def _of(self, statistic: str, *arguments: Any) -> E:
        expression: Callable[[Node], E] = type(self._operand)
        return expression(self._build(statistic, arguments))

    def mean(self) -> E:
        """The mean of the values.

        Examples:
            >>> view.read({"mean": north.rolling(3).mean()})["mean"].round(2).tolist()
            [15.33, 17.67]
        """
        return self._of("mean")

    def sum(self) -> E:
        """The sum of the values.

        Examples:
            >>> view.read({"sum": north.rolling(3).sum()})["sum"].tolist()
            [46.0, 53.0]
        """
        return self._of("sum")

    def std(self) -> E:
        """The sample standard deviation, which divides by n - 1.

        Examples:
            >>> view.read({"std": north.rolling(3).std()})["std"].round(2).tolist()
            [4.51, 2.52]
        """
        return self._of("std")


class Window(Moments[E]):
    """Several periods or events, from `rolling`, `expanding`, `resample` or `within`.

    A statistic makes an expression of them, and skips nulls. The examples' series is 11, 20, 15 and 18.

    Examples:
        >>> window = north.rolling(3)
        >>> view.read({"range": window.max() - window.min()})["range"].tolist()
        [9.0, 5.0]
    """

    def min(self) -> E:
        """The least value.

        Examples:
            >>> view.read({"min": north.rolling(3).min()})["min"].tolist()
            [11.0, 15.0]
        """
        return self._of("min")

    def max(self) -> E:
        """The greatest value.

        Examples:
            >>> view.read({"max": north.rolling(3).max()})["max"].tolist()
            [20.0, 20.0]
        """
        return self._of("max")

    def count(self) -> E:
        """How many values there are.

        Examples:
            >>> view.read({"count": north.rolling(3).count()})["count"].tolist()
            [3, 3]
        """
        return self._of("count")

    def median(self) -> E:
        """The middle value, or the mean of the two in the middle.

        Examples:
            >>> view.read({"median": north.rolling(3).median()})["median"].tolist()
            [15.0, 18.0]
        """
        return self._of("median")

    def quantile(self, q: float) -> E:
        """The value below which a share of the values lies. Between two values it is interpolated linearly.

        Args:
            q: The share, from 0 to 1.

        Examples:
            >>> view.read({"high": north.rolling(3).quantile(0.75)})["high"].tolist()
            [17.5, 19.0]
        """
        return self._of("quantile", number(q, "quantile", 0, 1))

    def first(self) -> E:
        """The oldest value, which may be text.

        Examples:
            >>> view.read({"first": north.rolling(3).first()})["first"].tolist()
            [11, 20]
        """
        return self._of("first")

    def last(self) -> E:
        """The newest value, which may be text.

        Examples:
            >>> view.read({"last": north.rolling(3).last()})["last"].tolist()
            [15, 18]
        """
        return self._of("last")

    def n_unique(self) -> E:
        """How many different values there are. They may be text.

        Examples:
            >>> view.read({"n_unique": north.rolling(3).n_unique()})["n_unique"].tolist()
            [3, 3]
        """
        return self._of("n_unique")

    def mode(self) -> E:
        """The most frequent value, or the least of them if several are. It may be text.

        Examples:
            >>> view.read({"mode": north.rolling(3).mode()})["mode"].tolist()
            [11, 15]
        """
        return self._of("mode")

    def rank(self) -> E:
        """The newest value's rank, from 1 for the least. Equal values share the mean of their ranks.

        Examples:
            >>> view.read({"rank": north.rolling(3).rank()})["rank"].tolist()
            [2.0, 2.0]
        """
        return self._of("rank")

    def arg_min(self) -> E:
        """How many of the window's periods or events come before the first one with the least value.

        Examples:
            >>> view.read({"arg_min": north.rolling(3).arg_min()})["arg_min"].tolist()
            [0, 1]
        """
        return self._of("arg_min")

    def arg_max(self) -> E:
        """How many of the window's periods or events come before the first one with the greatest value.

        Examples:
            >>> view.read({"arg_max": north.rolling(3).arg_max()})["arg_max"].tolist()
            [1, 0]
        """
        return self._of("arg_max")

    def slope(self) -> E:
        """The slope of the least-squares line: the change for each period or, on events, for each day.

        Examples:
            >>> view.read({"slope": north.rolling(3).slope()})["slope"].tolist()
            [2.0, -1.0]
        """
        return self._of("slope")

    def corr(self, other: E) -> E:
        """Pearson's correlation with another series, over the periods or events in which both have a value.

        Args:
            other: A series with the same periods, or another column of the same log.

        Examples:
            >>> view.read({"r": north.rolling(3).corr(sales.where(shop="south"))})["r"].round(2).tolist()
            [0.34, -0.95]
        """
        return self._with("corr", other)

    def cov(self, other: E) -> E:
        """The sample covariance with another series, which divides by n - 1.

        Args:
            other: As in `corr`.

        Examples:
            >>> view.read({"cov": north.rolling(3).cov(sales.where(shop="south"))})["cov"].round(2).tolist()
            [3.83, -3.67]
        """
        return self._with("cov", other)

    def _with(self, statistic: str, other: Any) -> E:
        if not isinstance(node := getattr(other, "node", None), Node):
            raise InputError(
                f"{statistic}({other!r:.80}) takes a series with no window of its own, "
                f"as in a.rolling(20).{statistic}(b)."
            )
        return self._of(statistic, node)
