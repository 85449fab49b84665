"""The methods of an expression that look ahead, and so make a label."""

import math
import numbers
from functools import partial
from typing import Any, Literal, TypeVar

from asknown._model import nodes
from asknown._model.arguments import Closed, Length, closed_ends, count_or_duration, whole_number
from asknown._model.nodes import MAX_PERIODS
from asknown._model.statistics import Window
from asknown._model.windows import WindowMethods
from asknown._time.duration import duration
from asknown.errors import InputError

E = TypeVar("E", bound="LabelMethods")

Gaps = Literal["drop", "false", "last"] | float


class LabelMethods(WindowMethods):
    """The part of `Expr` that makes labels. They are read at the view's cutoff, and refused as features."""

    def exact(self: E, h: int | Length, *, wait: Length | None = None, gaps: Gaps | None = None) -> E:
        """Label: the value h periods after the decision's own.

        Args:
            h: A number of periods; 0 is the decision's own. On irregular data it counts observations, or it is
                a duration, which gives the newest observation by then.
            wait: How long after the horizon's end to wait for late values. Every row waits that long.
            gaps: What a missing period means: `"false"`, a number, `"last"` (the entity's last value goes on), or
                `"drop"` (the label is null). It is needed where entities stop. All but `"drop"` need `wait`.

        Examples:
            >>> view.training_set(["2024-02-10", "2024-04-10"], labels={"next": north.exact(1)}).to_pandas()
              decided_at  next next_known_at
            0 2024-02-10    15    2024-04-05
            1 2024-04-10  <NA>           NaT
        """
        horizon = (
            whole_number(h, "exact", -MAX_PERIODS) if not isinstance(h, Length) else duration(h, "exact")
        )
        return type(self)(nodes.Label(self.node, "exact", (horizon,), _waiting(wait, gaps)))

    def within(
        self: E,
        h: int | Length,
        *,
        wait: Length | None = None,
        gaps: Gaps | Literal["skip"] | None = None,
        closed: Closed | None = None,
    ) -> Window[E]:
        """Label: a statistic of periods 1 to h after the decision's own.

        Args:
            h: A number of periods or, on events and irregular data, a duration.
            wait: As for `exact`.
            gaps: As for `exact`, or `"skip"` to use the periods that there are.
            closed: On events, which ends the window includes: `"right"` by default, `"left"`, `"both"` or `"none"`.

        Examples:
            >>> view.training_set(["2024-02-10", "2024-03-10"], labels={"sold": north.within(2).sum()}).to_pandas()
              decided_at  sold sold_known_at
            0 2024-02-10  33.0    2024-05-05
            1 2024-03-10   NaN           NaT
        """
        options = _waiting(wait, gaps, "skip") | {"closed": closed_ends(closed)}
        return Window(
            self, partial(nodes.Label, self.node, "within", (count_or_duration(h, "within"),), options)
        )

    def any_within(
        self: E,
        h: int | Length,
        *,
        wait: Length | None = None,
        gaps: Gaps | None = None,
        closed: Closed | None = None,
    ) -> E:
        """Label: whether any of periods 1 to h after the decision's own is true.

        Args:
            h: A number of periods or, on events and irregular data, a duration.
            wait: As for `exact`.
            gaps: As for `exact`. With `"drop"`, a window that holds a true is still true.
            closed: As for `within`.

        Examples:
            >>> high = (north > 19).any_within(2)
            >>> view.training_set(["2024-01-10", "2024-02-10"], labels={"high": high}).to_pandas()
              decided_at   high high_known_at
            0 2024-01-10   True    2024-04-05
            1 2024-02-10  False    2024-05-05
        """
        horizon = count_or_duration(h, "any_within")
        return type(self)(
            nodes.Label(
                self.node, "any_within", (horizon,), _waiting(wait, gaps) | {"closed": closed_ends(closed)}
            )
        )

    def time_until(
        self: E,
        h: int | Length,
        *,
        wait: Length | None = None,
        gaps: Gaps | None = None,
        closed: Closed | None = None,
    ) -> E:
        """Label: the time to the first true period or event within h, or h if there is none.

        With `any_within(h)` it makes a survival pair: the two are null in the same rows.

        Args:
            h: A number of periods, which gives a number. On events and irregular data, a duration gives a duration.
            wait: As for `exact`.
            gaps: As for `any_within`.
            closed: As for `within`.

        Examples:
            >>> until = (north > 19).time_until(3)
            >>> view.training_set(["2023-12-10", "2024-01-10"], labels={"months": until}).to_pandas()
              decided_at  months months_known_at
            0 2023-12-10       2      2024-04-05
            1 2024-01-10       1      2024-05-05
        """
        options = _waiting(wait, gaps) | {"closed": closed_ends(closed)}
        return type(self)(
            nodes.Label(self.node, "time_until", (count_or_duration(h, "time_until"),), options)
        )

    def restated(self: E) -> E:
        """Label term: the period that is picked at the decision, with its value from the label's vintage.

        `price.exact(5) / price.restated()` takes both prices from one vintage, so a later split cancels out.

        Examples:
            >>> view.training_set(["2024-02-10"], {"then": north}, {"now": north.restated()}).to_pandas()
              decided_at  then  now now_known_at
            0 2024-02-10    10   11   2024-03-05
        """
        return type(self)(nodes.Restated(self.node, "restated"))

    def as_known(self: E) -> E:
        """Label term: the value as it was known at the decision, though it may have been revised since.

        `gdp.exact(0) - gdp.at(0).as_known()` is the error of the forecast that stood at the decision.

        Examples:
            >>> error = north.exact(0) - north.as_known()
            >>> view.training_set(["2024-02-10"], {"then": north}, {"error": error}).to_pandas()
              decided_at  then  error error_known_at
            0 2024-02-10    10   10.0     2024-03-05
        """
        return type(self)(nodes.AsKnown(self.node, "as_known"))


def _waiting(wait: Length | None, gaps: Any, *more: str) -> dict[str, Any]:
    words = ("drop", "false", "last", *more)
    if isinstance(gaps, numbers.Real) and not isinstance(gaps, bool) and math.isfinite(gaps):
        gaps = int(gaps) if isinstance(gaps, numbers.Integral) else float(gaps)
    elif gaps is not None and not (isinstance(gaps, str) and gaps in words):
        raise InputError(
            f"gaps={gaps!r:.80} is unknown. Use a number, or the text {' or '.join(map(repr, words))}."
        )
    return {"wait": None if wait is None else duration(wait, "wait"), "gaps": gaps}
