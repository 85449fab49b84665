"""The parts of an expression that work on each value by itself."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, Generic, TypeVar

from asknown._model import nodes
from asknown._model.arguments import whole_number, zone_name
from asknown._model.entities import CrossSection
from asknown._model.nodes import Node
from asknown._model.windows import Moments, WindowMethods
from asknown._time.duration import duration
from asknown.errors import InputError

E = TypeVar("E", bound="ElementwiseMethods")


class ElementwiseMethods(WindowMethods):
    """The part of `Expr` that works on each value. It suits series, features and labels alike."""

    def abs(self: E) -> E:
        """Gives the value without its sign.

        Examples:
            >>> view.read({"size": north.diff(1).abs()})["size"].tolist()
            [9.0, 5.0, 3.0]
        """
        return self._each("abs")

    def log(self: E) -> E:
        """Gives the natural logarithm, which is null where there is none.

        Examples:
            >>> view.read({"log": north.log()})["log"].round(2).tolist()
            [2.4, 3.0, 2.71, 2.89]
        """
        return self._each("log")

    def exp(self: E) -> E:
        """Gives e to the power of the value, which is null where that overflows.

        Examples:
            >>> view.read({"ratio": north.log().diff(1).exp()})["ratio"].round(2).tolist()
            [1.82, 0.75, 1.2]
        """
        return self._each("exp")

    def sqrt(self: E) -> E:
        """Gives the square root, which is null for a negative value.

        Examples:
            >>> view.read({"root": north.sqrt()})["root"].round(2).tolist()
            [3.32, 4.47, 3.87, 4.24]
        """
        return self._each("sqrt")

    def sign(self: E) -> E:
        """Gives -1 for a negative value, 1 for a positive one, and 0 for zero.

        Examples:
            >>> view.read({"direction": north.diff(1).sign()})["direction"].tolist()
            [1.0, -1.0, 1.0]
        """
        return self._each("sign")

    def round(self: E, decimals: int = 0) -> E:
        """The value, rounded. A half goes to the even neighbour.

        Args:
            decimals: How many decimal places to keep. With -2, values are rounded to hundreds.

        Examples:
            >>> view.read({"units": north, "tens": north.round(-1)})
              observed_at  units  tens
            0  2024-01-01     11  10.0
            1  2024-02-01     20  20.0
            2  2024-03-01     15  20.0
            3  2024-04-01     18  20.0
        """
        return self._each("round", whole_number(decimals, "round", -15, 15))

    def clip(self: E, lower: Any = None, upper: Any = None) -> E:
        """The value, moved inside some bounds.

        Args:
            lower: A number or an expression. Where it is None or null, there is no lower bound.
            upper: The same, for the upper bound.

        Examples:
            >>> view.read({"units": north, "clipped": north.clip(12, 18)})
              observed_at  units  clipped
            0  2024-01-01     11     12.0
            1  2024-02-01     20     18.0
            2  2024-03-01     15     15.0
            3  2024-04-01     18     18.0
        """
        if lower is None and upper is None:
            raise InputError(f"{self}.clip() has no bound. Give lower=, upper= or both.")
        bounds = (None if bound is None else operand_of(bound) for bound in (lower, upper))
        return type(self)(nodes.Clip(self.node, *bounds))

    def is_in(self: E, values: Iterable[Any]) -> E:
        """Whether the value is one of some constants; null where it is null.

        Args:
            values: A list of numbers, of texts or of times.

        Examples:
            >>> view.read({"units": north, "listed": north.is_in([15, 20])})
              observed_at  units  listed
            0  2024-01-01     11   False
            1  2024-02-01     20    True
            2  2024-03-01     15    True
            3  2024-04-01     18   False
        """
        is_list = isinstance(values, Iterable) and not isinstance(values, str)
        listed = [operand_of(value) for value in values] if is_list else [self.node]
        if not all(isinstance(each, nodes.Constant) for each in listed):
            raise InputError(f"is_in({values!r:.80}) needs a list of constants, such as ['a', 'b'].")
        # A set has no order of its own, and equal expressions must print alike.
        return self._each("is_in", sorted(listed, key=str) if isinstance(values, set | frozenset) else listed)

    def is_null(self: E) -> E:
        """Whether there is no value. On a series, a period that is merely late is not yet read.

        Examples:
            >>> view.scoring_set(["north", "west"], {"unknown": sales.latest().is_null()}).to_pandas()
              decided_at   shop  unknown
            0 2024-05-05  north    False
            1 2024-05-05   west     True
        """
        return self._each("is_null")

    def fill_null(self: E, value: Any) -> E:
        """The value or, where there is none, a stand-in. A label that is pending stays null.

        Args:
            value: A constant. A feature or a label also takes another one.

        Examples:
            >>> view.scoring_set(["north", "west"], {"units": sales.latest().fill_null(0)}).to_pandas()
              decided_at   shop  units
            0 2024-05-05  north     18
            1 2024-05-05   west      0
        """
        return type(self)(nodes.Binary("fill_null", self.node, operand_of(value)))

    @property
    def dt(self: E) -> TimeParts[E]:
        """The parts of a date or a timestamp, as in `x.observed_at().dt.month()`."""
        return TimeParts(self)

    def _each(self: E, operator: str, *arguments: Any) -> E:
        return type(self)(nodes.Unary(self.node, operator, arguments))


@dataclass(frozen=True, eq=False, repr=False)
class TimeParts(Generic[E]):
    """The parts of a date or a timestamp, from `.dt`.

    Examples:
        >>> view.training_set(["2024-03-10"], {"month": north.observed_at().dt.month()}).to_pandas()
          decided_at  month
        0 2024-03-10      2
    """

    _time: E

    def __repr__(self) -> str:
        return f"{self._time.node.within(nodes.ATOM)}.dt"

    def year(self, timezone: str | None = None) -> E:
        """Gives the year.

        Args:
            timezone: The zone on whose clock a timestamp is read. The default is UTC.

        Examples:
            >>> view.prepare({"year": north.observed_at().dt.year()}).get("2024-03-10")
            {'year': 2024}
        """
        return self._part("year", timezone)

    def month(self, timezone: str | None = None) -> E:
        """Gives the month, from 1 to 12.

        Args:
            timezone: As for `year`.

        Examples:
            >>> view.prepare({"month": north.observed_at().dt.month()}).get("2024-03-10")
            {'month': 2}
        """
        return self._part("month", timezone)

    def day(self, timezone: str | None = None) -> E:
        """Gives the day of the month, from 1.

        Args:
            timezone: As for `year`.

        Examples:
            >>> view.prepare({"day": north.released_at().dt.day()}).get("2024-03-10")
            {'day': 5}
        """
        return self._part("day", timezone)

    def weekday(self, timezone: str | None = None) -> E:
        """Gives the day of the week, from 1 for Monday to 7 for Sunday.

        Args:
            timezone: As for `year`.

        Examples:
            >>> view.prepare({"weekday": north.released_at().dt.weekday()}).get("2024-03-10")
            {'weekday': 2}
        """
        return self._part("weekday", timezone)

    def hour(self, timezone: str | None = None) -> E:
        """Gives the hour of a timestamp, from 0 to 23.

        Args:
            timezone: As for `year`.

        Examples:
            >>> hour = ak.decided_at().dt.hour("Europe/Paris")
            >>> view.training_set(["2024-03-10T09:00Z"], {"hour": hour}).x()
               hour
            0  10.0
        """
        return self._part("hour", timezone)

    def _part(self, name: str, timezone: str | None) -> E:
        zone = () if timezone is None else (zone_name(timezone),)
        return type(self._time)(nodes.Unary(self._time.node, f"dt.{name}", zone))


def operand_of(value: Any) -> Node:
    """The node of an expression, or a constant."""
    if isinstance(value, WindowMethods):
        return value.node
    if isinstance(value, Moments | CrossSection):
        raise InputError(f"An operand is {value!r}, which lacks a statistic. Add one, such as .mean().")
    if isinstance(value, timedelta):
        return nodes.Constant(duration(value))
    if isinstance(value, date):
        return nodes.Constant(value)
    if getattr(value, "shape", None) == ():  # a NumPy scalar
        value = value.item()
    too_large = isinstance(value, int) and not -(2**63) <= value < 2**63
    if not isinstance(value, bool | int | float | str) or value != value or too_large:
        raise InputError(
            f"{value!r:.80} cannot be part of an expression. "
            "Use a 64-bit number, a boolean, text or a time; to test for null, use .is_null()."
        )
    return nodes.Constant(value)
