"""The methods with which users build expressions."""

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
    """Gives a column of a dataset as a series. Most expressions start here.

    Args:
        name: `"dataset.column"`, or just `"dataset"` if that was created with one value column.

    Examples:
        >>> view.read({"units": ak.col("sales.units")}, start="2024-04")
            shop observed_at  units
        0  north  2024-04-01     18
        1  south  2024-04-01      8
    """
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
    """A series, a value for each decision, or a label. It is always evaluated inside one vintage.

    Expressions combine with `+ - * / **`, with comparisons, and with `&`, `|` and `~`. They never change, and
    print as they were written.

    Examples:
        >>> rose = (north > north.lag(1)) & (north >= 10)
        >>> view.read({"units": north, "rose": rose})
          observed_at  units   rose
        0  2024-01-01     11   <NA>
        1  2024-02-01     20   True
        2  2024-03-01     15  False
        3  2024-04-01     18   True
    """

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

    # If these two were assigned like the others, a type checker would keep the `bool` that they inherit.
    def __eq__(self, other: Any) -> Expr:  # type: ignore[override]
        return _operator("==")(self, other)

    def __ne__(self, other: Any) -> Expr:  # type: ignore[override]
        return _operator("!=")(self, other)

    def __neg__(self) -> Expr:
        return Expr(nodes.Unary(self.node, "-"))

    def __invert__(self) -> Expr:
        return Expr(nodes.Unary(self.node, "~"))

    def __abs__(self) -> Expr:
        return self.abs()

    def lag(self, k: int = 1) -> Expr:
        """Gives the value k periods earlier, in the same vintage.

        Args:
            k: A number of periods or, on irregular data, of observations. It cannot be negative.

        Examples:
            >>> view.read({"units": north, "before": north.lag(1)})
              observed_at  units  before
            0  2024-01-01     11    <NA>
            1  2024-02-01     20      11
            2  2024-03-01     15      20
            3  2024-04-01     18      15
        """
        return self._shift("lag", k)

    def diff(self, k: int = 1) -> Expr:
        """Gives the change over k periods.

        Args:
            k: As for `lag`.

        Examples:
            >>> view.read({"units": north, "change": north.diff(1)})
              observed_at  units  change
            0  2024-01-01     11     NaN
            1  2024-02-01     20     9.0
            2  2024-03-01     15    -5.0
            3  2024-04-01     18     3.0
        """
        return self._shift("diff", k)

    def pct_change(self, k: int = 1) -> Expr:
        """Gives the change over k periods, as a fraction.

        Args:
            k: As for `lag`.

        Examples:
            >>> view.read({"growth": north.pct_change(1)}, start="2024-03")
              observed_at  growth
            0  2024-03-01   -0.25
            1  2024-04-01    0.20
        """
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
            >>> def demeaned(series):
            ...     return series - series.mean()
            >>> view.training_set(["2024-03-10", "2024-05-10"], {"gap": north.transform(demeaned)}).to_pandas()
              decided_at  gap
            0 2024-03-10  4.5
            1 2024-05-10  2.0
        """
        return Expr(nodes.LooksBack(self.node, "transform", (Function.of(function, "transform"),)))

    def nth_release(self, n: int, *, mix_vintages: bool = False) -> Expr:
        """Each period's value as computed in the nth vintage to hold it.

        Args:
            n: Which vintage, counting from 1.
            mix_vintages: Allows a lag, window or `transform` after this, which then spans several vintages.

        Examples:
            >>> view.read({"first": north.nth_release(1), "second": north.nth_release(2)})
              observed_at  first  second
            0  2024-01-01     10      11
            1  2024-02-01     20      20
            2  2024-03-01     15      15
            3  2024-04-01     18    <NA>
        """
        return self._pick_vintage("nth_release", whole_number(n, "nth_release", 1), mix_vintages)

    def at_age(self, age: Length, *, mix_vintages: bool = False) -> Expr:
        """Each period's value as it stood a fixed time after the period ended.

        It is null until then, and stays null if the period had no value at that time.

        Args:
            age: How long after the period's end, such as `"14d"`.
            mix_vintages: Allows a lag, window or `transform` after this, which then spans several vintages.

        Examples:
            >>> view.read({"after_a_week": north.at_age("7d"), "after_two_months": north.at_age("2mo")})
              observed_at  after_a_week  after_two_months
            0  2024-01-01            10                11
            1  2024-02-01            20                20
            2  2024-03-01            15              <NA>
        """
        return self._pick_vintage("at_age", duration(age, "at_age"), mix_vintages)

    def _pick_vintage(self, operator: str, which: int | Duration, mix_vintages: bool) -> Expr:
        if not isinstance(mix_vintages, bool):
            raise InputError(
                f"mix_vintages={mix_vintages!r:.80} is neither True nor False. Give one of those."
            )
        return Expr(nodes.PicksVintage(self.node, operator, (which,), {"mix_vintages": mix_vintages or None}))

    def settled(self, after: Length) -> Expr:
        """Keeps only the periods that ended some time ago. It suits values that are provisional at first.

        Args:
            after: How long before the time of reading a period must have ended.

        Examples:
            >>> view.training_set(["2024-04-10"], {"newest": north, "settled": north.settled("1mo")}).to_pandas()
              decided_at  newest  settled
            0 2024-04-10      15       20
        """
        return Expr(nodes.Call(self.node, "settled", (duration(after, "settled"),)))

    def latest(self, max_age: Length | None = None) -> Expr:
        """Gives the value at the anchor, which is the newest period known at the decision.

        A series that is used as a feature means this. On an event log it gives the newest event with a value.

        Args:
            max_age: Gives null if that period ended longer than this before the decision.

        Examples:
            >>> view.training_set(["2024-05-10", "2024-09-10"], {"units": north.latest(max_age="2mo")}).to_pandas()
              decided_at  units
            0 2024-05-10     18
            1 2024-09-10   <NA>
        """
        age = None if max_age is None else duration(max_age, "max_age")
        return Expr(nodes.Pick(self.node, "latest", (), {"max_age": age}))

    def at(self, k: int) -> Expr:
        """Gives the value for a period that is counted from the decision's own, as known at the decision.

        Args:
            k: -1 is the period before, which is null until it is out. 1 is the next, so it reads a forecast.

        Examples:
            >>> view.training_set(["2024-03-01", "2024-03-10"], {"last_month": north.at(-1)}).to_pandas()
              decided_at  last_month
            0 2024-03-01        <NA>
            1 2024-03-10          20
        """
        return Expr(nodes.Pick(self.node, "at", (whole_number(k, "at", -MAX_PERIODS),)))

    def observed_at(self) -> Expr:
        """Gives the period that `latest` reads or, after a label, the last period that the label is about.

        Examples:
            >>> view.training_set(["2024-03-01", "2024-03-10"], {"anchor": north.observed_at()}).to_pandas()
              decided_at     anchor
            0 2024-03-01 2024-01-01
            1 2024-03-10 2024-02-01
        """
        kind = nodes.LabelPeriod if self.node.shape == "label" else nodes.Timing
        return Expr(kind(self.node, "observed_at"))

    def released_at(self) -> Expr:
        """Gives the time at which the value that `latest` reads was published.

        Examples:
            >>> view.training_set(["2024-03-01", "2024-03-10"], {"out": north.released_at()}).to_pandas()
              decided_at        out
            0 2024-03-01 2024-02-05
            1 2024-03-10 2024-03-05
        """
        return Expr(nodes.Timing(self.node, "released_at"))

    def age(self) -> Expr:
        """Gives the time from the end of the period that `latest` reads to the decision.

        It compares with a duration, and divides by one.

        Examples:
            >>> view.training_set(["2024-03-10"], {"age": north.age(), "fresh": north.age() < "45d"}).to_pandas()
              decided_at     age  fresh
            0 2024-03-10 10 days   True
        """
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
