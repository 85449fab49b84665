"""The methods with which users build expressions."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

from asknown._model import nodes
from asknown._model.arguments import Length, whole_number
from asknown._model.elementwise import ElementwiseMethods, operand_of
from asknown._model.entities import CrossSection, EntityMethods
from asknown._model.functions import Function
from asknown._model.labels import LabelMethods
from asknown._model.nodes import MAX_PERIODS, Node
from asknown._model.statistics import Moments
from asknown._time.duration import Duration, duration
from asknown.errors import InputError


def col(name: str) -> Expr:
    """The series `"dataset.column"`, or `"dataset"` if that was created with one value column."""
    if not isinstance(name, str) or not name:
        raise InputError(f"{name!r} does not name a column. Write 'dataset' or 'dataset.column'.")
    return Expr(nodes.Column(name))


def _operator(symbol: str, *, reflected: bool = False) -> Callable[[Expr, Any], Expr]:
    def apply(self: Expr, other: Any) -> Expr:
        operands = (self.node, operand_of(other))
        return Expr(nodes.Binary(symbol, *(reversed(operands) if reflected else operands)))

    return apply


@dataclass(frozen=True, eq=False, repr=False)
class Expr(EntityMethods, ElementwiseMethods, LabelMethods):
    """A series, a value for each decision, or a label. Always evaluated inside one vintage."""

    __array_ufunc__ = None  # so that a NumPy number on the left defers to us

    def __repr__(self) -> str:
        return str(self.node)

    def __hash__(self) -> int:
        return hash(self.node)

    def __bool__(self) -> NoReturn:
        raise InputError(
            f"{self} is an expression, not true or false. "
            "Use &, | and ~ for and, or and not, with each comparison in parentheses."
        )

    __add__, __radd__ = _operator("+"), _operator("+", reflected=True)
    __sub__, __rsub__ = _operator("-"), _operator("-", reflected=True)
    __mul__, __rmul__ = _operator("*"), _operator("*", reflected=True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", reflected=True)
    __pow__, __rpow__ = _operator("**"), _operator("**", reflected=True)
    __and__, __rand__ = _operator("&"), _operator("&", reflected=True)
    __or__, __ror__ = _operator("|"), _operator("|", reflected=True)
    __lt__, __le__ = _operator("<"), _operator("<=")
    __gt__, __ge__ = _operator(">"), _operator(">=")
    __eq__, __ne__ = _operator("=="), _operator("!=")  # type: ignore[assignment]

    def __neg__(self) -> Expr:
        return Expr(nodes.Unary(self.node, "-"))

    def __invert__(self) -> Expr:
        return Expr(nodes.Unary(self.node, "~"))

    def __abs__(self) -> Expr:
        return self.abs()

    def lag(self, k: int = 1) -> Expr:
        """The value k periods earlier."""
        return self._shift("lag", k)

    def diff(self, k: int = 1) -> Expr:
        return self._shift("diff", k)

    def pct_change(self, k: int = 1) -> Expr:
        """The change over k periods, as a fraction."""
        return self._shift("pct_change", k)

    def _shift(self, operator: str, k: int) -> Expr:
        advice = " A negative one would look ahead: use .at(k) for a forecast, or .exact(h) as a label."
        return Expr(nodes.LooksBack(self.node, operator, (whole_number(k, operator, 0, advice=advice),)))

    def transform(self, function: Callable[[Any], Any]) -> Expr:
        """Applies your own function to each entity's whole series, inside each vintage.

        The function sees one vintage at a time, so even a filter that looks both ways cannot leak.

        Args:
            function: Takes a pandas Series of floats, indexed by `observed_at` from the first period with
                a value to the last, with NaN for those missing between. It returns numbers on the same index.

        Examples:
            >>> import asknown as ak
            >>> def demeaned(series):
            ...     return series - series.mean()
            >>> ak.col("gdp").pct_change(1).transform(demeaned)
            ak.col("gdp").pct_change(1).transform(demeaned)
        """
        return Expr(nodes.LooksBack(self.node, "transform", (Function.of(function, "transform"),)))

    def nth_release(self, n: int, *, mix_vintages: bool = False) -> Expr:
        """Each period's value as computed in the nth vintage to hold it.

        Args:
            n: Which vintage, counting from 1.
            mix_vintages: Allows a lag, window or `transform` after this, which then spans several vintages.

        Examples:
            >>> import asknown as ak
            >>> ak.col("gdp").pct_change(1).nth_release(1, mix_vintages=True).rolling(4).mean()
            ak.col("gdp").pct_change(1).nth_release(1, mix_vintages=True).rolling(4).mean()
        """
        return self._pick_vintage("nth_release", whole_number(n, "nth_release", 1), mix_vintages)

    def at_age(self, age: Length, *, mix_vintages: bool = False) -> Expr:
        """Each period's value as it stood a fixed time after the period ended.

        It is null until then, and stays null if the period had no value at that time.

        Args:
            age: How long after the period's end, such as `"14d"`.
            mix_vintages: Allows a lag, window or `transform` after this, which then spans several vintages.

        Examples:
            >>> import asknown as ak
            >>> cases = ak.col("cases")
            >>> cases.at_age("3d") / cases.at_age("60d")  # how complete a count is after three days
            ak.col("cases").at_age("3d") / ak.col("cases").at_age("60d")
        """
        return self._pick_vintage("at_age", duration(age, "at_age"), mix_vintages)

    def _pick_vintage(self, operator: str, which: int | Duration, mix_vintages: bool) -> Expr:
        if not isinstance(mix_vintages, bool):
            raise InputError(
                f"mix_vintages={mix_vintages!r:.80} is neither True nor False. Give one of those."
            )
        return Expr(nodes.PicksVintage(self.node, operator, (which,), {"mix_vintages": mix_vintages or None}))

    def settled(self, after: Length) -> Expr:
        """Only the periods that ended at least this long before the time of reading."""
        return Expr(nodes.Call(self.node, "settled", (duration(after, "settled"),)))

    def latest(self, max_age: Length | None = None) -> Expr:
        """The value at the newest period known at the decision, if that ended at most `max_age` before."""
        age = None if max_age is None else duration(max_age, "max_age")
        return Expr(nodes.Pick(self.node, "latest", (), {"max_age": age}))

    def at(self, k: int) -> Expr:
        """The period k after the decision's own, as known at the decision."""
        return Expr(nodes.Pick(self.node, "at", (whole_number(k, "at", -MAX_PERIODS),)))

    def observed_at(self) -> Expr:
        """The period that `latest` reads or, after a label, the last period that the label is about."""
        kind = nodes.LabelPeriod if self.node.shape == "label" else nodes.Timing
        return Expr(kind(self.node, "observed_at"))

    def released_at(self) -> Expr:
        """When the value that `latest` reads was published."""
        return Expr(nodes.Timing(self.node, "released_at"))

    def age(self) -> Expr:
        """The time from the end of the period that `latest` reads to the decision."""
        return Expr(nodes.Timing(self.node, "age"))


def node_of(value: Any, what: str) -> Node:
    if isinstance(value, Expr):
        return value.node
    if isinstance(value, Moments | CrossSection):
        raise InputError(f"{what} is {value!r}, which lacks a statistic. Add one, such as .mean().")
    raise InputError(f"{what} is {value!r:.80}, not an expression. Build one from ak.col('dataset.column').")


def named_nodes(expressions: Any, role: str) -> dict[str, Node]:
    if not isinstance(expressions, Mapping) or not all(
        isinstance(name, str) and name for name in expressions
    ):
        raise InputError(
            f"Each {role} needs a name, but {expressions!r:.120} gives none. Pass {{'name': expression}}."
        )
    return {name: node_of(value, f"{role.capitalize()} {name!r}") for name, value in expressions.items()}


def roles(features: Any, labels: Any) -> tuple[dict[str, Node], dict[str, Node]]:
    return (
        {} if features is None else named_nodes(features, "feature"),
        {} if labels is None else named_nodes(labels, "label"),
    )
