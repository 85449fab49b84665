"""The methods of an expression that open a window, and those that pick among events or filter them."""

from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar

from asknown._model import nodes
from asknown._model.arguments import Closed, Length, closed_ends, count_or_duration, number, whole_number
from asknown._model.nodes import MAX_PERIODS, Node
from asknown._model.statistics import Moments, Window
from asknown._time.duration import SECOND, Duration, duration
from asknown._time.frequency import frequency_name
from asknown.errors import InputError

# It stands for `Self`, through which the completion in notebooks (Jedi) cannot see.
E = TypeVar("E", bound="WindowMethods")


@dataclass(frozen=True, eq=False, repr=False)
class WindowMethods:
    """The part of `Expr` that summarises several periods or events."""

    node: Node

    def rolling(
        self: E,
        n: int | Length,
        min_periods: int | None = None,
        *,
        closed: Closed | None = None,
        offset: int | Length | None = None,
    ) -> Window[E]:
        """A window that ends with each period of a series or, on an event log, at the decision.

        Args:
            n: A number of periods, observations or events, or a duration such as `"30d"`.
            min_periods: With fewer values than this, the statistic is null. By default a counted window must
                be full, and a duration needs one value of a series and no event at all.
            closed: Which ends it includes: `"right"` by default, `"left"`, `"both"` or `"none"`.
            offset: Ends the window this much earlier.

        Examples:
            >>> view.read({"units": north, "two": north.rolling(2).sum(), "before": north.rolling(2, offset=1).sum()})
              observed_at  units   two  before
            0  2024-01-01     11   NaN     NaN
            1  2024-02-01     20  31.0     NaN
            2  2024-03-01     15  35.0    31.0
            3  2024-04-01     18  33.0    35.0
        """
        length = count_or_duration(n, "rolling")
        earlier: int | Duration | None = None
        if offset is not None:
            is_time = isinstance(offset, str | timedelta)
            earlier = (
                count_or_duration(offset, "offset") if is_time else whole_number(offset, "offset", 0) or None
            )
        options = {
            "min_periods": _least(min_periods, length if isinstance(length, int) else MAX_PERIODS),
            "closed": closed_ends(closed, has_start=isinstance(length, Duration)),
            "offset": earlier,
        }
        return Window(self, partial(nodes.Trailing, self.node, "rolling", (length,), options))

    def expanding(self: E, min_periods: int | None = None, *, closed: Closed | None = None) -> Window[E]:
        """A window that starts with the entity's first period or, on an event log, at its `since`.

        Args:
            min_periods: With fewer values than this, the statistic is null.
            closed: `"left"` leaves out the period itself, or the events that are dated at the decision.

        Examples:
            >>> view.read({"units": north, "drawdown": north / north.expanding().max() - 1})
              observed_at  units  drawdown
            0  2024-01-01     11      0.00
            1  2024-02-01     20      0.00
            2  2024-03-01     15     -0.25
            3  2024-04-01     18     -0.10
        """
        options = {"min_periods": _least(min_periods), "closed": closed_ends(closed, has_start=False)}
        return Window(self, partial(nodes.Trailing, self.node, "expanding", (), options))

    def ewm(
        self: E,
        *,
        span: float | None = None,
        half_life: float | Length | None = None,
        alpha: float | None = None,
        min_periods: int | None = None,
        closed: Closed | None = None,
    ) -> Moments[E]:
        """Everything so far, with weights that fade exponentially. Give one of the first three arguments.

        Args:
            span: The same as `alpha=2 / (span + 1)`.
            half_life: The periods, or the time, in which a weight halves. An event log needs a time.
            alpha: The share of its weight that a value loses with each period.
            min_periods: With fewer values than this, the statistic is null.
            closed: As in `expanding`.

        Examples:
            >>> view.read({"units": north, "smooth": north.ewm(half_life=1).mean().round(1)})
              observed_at  units  smooth
            0  2024-01-01     11    11.0
            1  2024-02-01     20    17.0
            2  2024-03-01     15    15.9
            3  2024-04-01     18    17.0
        """
        if [span, half_life, alpha].count(None) != 2:
            raise InputError("ewm() takes exactly one of span=, half_life= and alpha=, as in .ewm(span=12).")
        options = {
            "span": None if span is None else number(span, "span", 1),
            "half_life": None if half_life is None else _half_life(half_life),
            "alpha": None if alpha is None else number(alpha, "alpha", 1e-300, 1),
            "min_periods": _least(min_periods),
            "closed": closed_ends(closed, has_start=False),
        }
        return Moments(self, partial(nodes.Trailing, self.node, "ewm", (), options))

    def resample(self: E, frequency: str, *, partial: bool = False) -> Window[E]:
        """A window for each complete period of a lower frequency.

        Args:
            frequency: Such as `"Q"`. A week belongs to the month that holds its last day.
            partial: Also gives the unfinished period, as far as it is out. A label still waits for all of it.

        Examples:
            >>> view.read({"whole": north.resample("Q").sum(), "to_date": north.resample("Q", partial=True).sum()})
              observed_at  whole  to_date
            0  2024-01-01   46.0     46.0
            1  2024-04-01    NaN     18.0
        """
        if not isinstance(partial, bool):
            raise InputError(f"partial={partial!r:.80} is neither True nor False. Give one of those.")
        arguments, options = (frequency_name(frequency),), {"partial": partial or None}
        return Window(
            self, lambda *statistic: nodes.LooksBack(self.node, "resample", arguments, options, *statistic)
        )

    def filter(self: E, condition: E) -> E:
        """Only the events, observations or values for which a condition holds. On a calendar the others are null.

        Args:
            condition: True or false for each of them. Where it is null, it does not hold.

        Examples:
            >>> view.prepare({"since_large": amount.filter(amount > 500).age() / "1d"}).get("2024-03-15", account="ann")
            {'since_large': 10.0}
        """
        if not isinstance(condition, WindowMethods):
            raise InputError(
                f"filter({condition!r:.80}) takes an expression that is true or false, such as ak.col('x') > 0."
            )
        return type(self)(nodes.Filter(self.node, "filter", (condition.node,)))

    def first(self: E) -> E:
        """On an event log, the oldest event with a value, as known at the decision.

        Examples:
            >>> view.prepare({"first": amount.first(), "tenure": amount.first().age() / "1d"}).get(account="ann")
            {'first': 40.0, 'tenure': 65.0}
        """
        return type(self)(nodes.Pick(self.node, "first"))


def _least(min_periods: Any, most: int = MAX_PERIODS) -> int | None:
    return None if min_periods is None else whole_number(min_periods, "min_periods", 0, most)


def _half_life(value: Any) -> float | Duration:
    if not isinstance(value, str | timedelta):
        return number(value, "half_life", 1e-300)
    length = duration(value, "half_life")
    if length.micros < SECOND:
        raise InputError(
            f"half_life={value!r} is not a fixed time of a second or more. Months differ in length, so give "
            "them in days, or as a number of periods."
        )
    return length
