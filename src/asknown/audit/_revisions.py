"""What revisions did to a series."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from asknown import _html
from asknown._model.expr import Expr
from asknown._model.nodes import Column
from asknown._query.bind.binder import Binder
from asknown._query.deliver.merge import collect
from asknown._query.evaluate.questions import Changed
from asknown._query.evaluate.series import Series
from asknown._query.evaluate.terms import Block, Term
from asknown._query.fetch import tables
from asknown._query.fetch.points import Points
from asknown._query.fetch.scan import Scan, key_filter
from asknown._query.plan.job import Job, Output
from asknown._query.plan.rows import Rows
from asknown._query.values import NUMERIC, Values, numbers, time_type, to_frame
from asknown._readable import Readable
from asknown._series import binder_of, expression_of, periods_of
from asknown._time.duration import DAY
from asknown.audit._claims import NOISE
from asknown.audit._keys import beside
from asknown.errors import InputError

# Ordinary revisions move a level up to a few times as much as its growth, and a change of base far more.
_REBASED_RATIO = 10
_CAPTIONS = {
    "periods": "periods with a first release",
    "revised": "of those, revised since",
    "mean": "mean revision, latest less first",
    "mean_absolute": "mean absolute revision",
    "median_lag": "median wait from a period's end to its first release",
    "max_lag": "longest wait",
    "left_out": "periods left out, as the archive lacks their first release",
    "left_out_changed": "of those, changed since",
}


@dataclass(frozen=True, eq=False, repr=False)
class Revisions:
    """How far a series moved after its first releases, from `view.revisions`.

    The statistics are over the periods whose first release is in the archive.

    Examples:
        >>> revisions = view.revisions(growth, end="2019")
        >>> round(revisions.mean_absolute, 2), revisions.sign_changes
        (0.27, 7)
    """

    expression: Expr
    """The series that was measured."""
    table: pd.DataFrame
    """A row a period: its `first`, `nth` and `latest` values, the `revision` from first to latest, when the
    first was `released_at`, and its `lag` behind the period's end."""
    left_out_changed: int
    """How many of the periods `left_out` have had a stored value changed since the archive took them in."""
    note: str = ""
    """Says so, if growth was chosen in place of the level that was asked for."""

    @property
    def left_out(self) -> int:
        """The periods with no first release to measure from, such as an entity's opening stock."""
        return int(self.table["first"].isna().sum())

    @property
    def periods(self) -> int:
        """How many periods were measured."""
        return int(self.table["revision"].count())

    @property
    def revised(self) -> int:
        """The periods whose value has moved by more than rounding in its last digits."""
        both = self.table[["first", "latest"]].dropna()
        return int((~np.isclose(both["latest"], both["first"], NOISE, 0)).sum())

    @property
    def mean(self) -> float:
        """The mean revision. If it is far from 0, first releases are biased."""
        return float(self.table["revision"].mean())

    @property
    def mean_absolute(self) -> float:
        """The mean size of a revision."""
        return float(self.table["revision"].abs().mean())

    @property
    def sign_changes(self) -> int:
        """How many periods went from positive to negative, or back. Zero has no sign."""
        return int((np.sign(self.table["first"]) * np.sign(self.table["latest"]) < 0).sum())

    @property
    def median_lag(self) -> pd.Timedelta:
        """The usual time from a period's end to its first release."""
        return self.table["lag"].dropna().median()

    @property
    def max_lag(self) -> pd.Timedelta:
        """The longest time from a period's end to its first release."""
        return self.table["lag"].max()

    def to_pandas(self) -> pd.DataFrame:
        """Gives a copy of `table`.

        Examples:
            >>> view.revisions(north, end="2024-02", growth=False).to_pandas()
              observed_at  first   nth  latest  revision released_at    lag
            0  2024-01-01   10.0  11.0    11.0       1.0  2024-02-05 5 days
            1  2024-02-01   20.0  20.0    20.0       0.0  2024-03-05 5 days
        """
        return self.table.copy()

    def summary(self) -> pd.Series:
        """Gives the statistics by name.

        Examples:
            >>> view.revisions(north, growth=False).summary()[["periods", "revised", "mean"]]
            periods       4
            revised       1
            mean       0.25
            Name: revisions, dtype: object
        """
        names = ["periods", "revised", "mean", "mean_absolute", "sign_changes", "median_lag", "max_lag"]
        names += ["left_out", "left_out_changed"]
        return pd.Series({name: getattr(self, name) for name in names}, name="revisions", dtype=object)

    def __repr__(self) -> str:
        return "\n".join(
            filter(None, [f"Revisions of {self.expression}", self.note, self.summary().to_string()])
        )

    def _repr_html_(self) -> str:
        paragraphs = filter(None, [f"Revisions of {self.expression}", self.note])
        facts = self.summary().rename(_CAPTIONS)
        return "".join(map(_html.paragraph, paragraphs)) + _html.facts(facts)


def revisions(
    view: Readable,
    expression: Expr | str,
    n: int = 2,
    keys: Any = None,
    start: Any = None,
    end: Any = None,
    growth: bool | None = None,
) -> Revisions:
    """What `View.revisions` gives."""
    if not isinstance(growth, bool | None):
        raise InputError(f"growth={growth!r:.80} is not True, False or None. Give one of those.")
    series, asked = expression_of(expression), (n, keys, start, end)
    if growth:
        return _measure(view, _growth(series), *asked)
    levels = _measure(view, series, *asked)
    if growth is False or not isinstance(series.node, Column) or not (moved := _relative_revision(levels)):
        return levels
    rates = _measure(view, _growth(series), *asked)
    if not moved > _REBASED_RATIO * rates.mean_absolute:
        return levels
    note = (
        f"These are revisions of growth, in percentage points. Releases have rescaled {series} as a whole, as "
        "a rebasing does, and revisions of its level would measure little else. "
        "view.revisions gives those with growth=False."
    )
    return replace(rates, note=note)


def _growth(series: Expr) -> Expr:
    return series.pct_change(1) * 100


def _relative_revision(levels: Revisions) -> float:
    """The mean size of a revision, in log points. It is 0 for a series whose growth would mean nothing."""
    both = levels.table[["first", "latest"]].dropna()
    if not levels.revised or (both <= 0).any(axis=None):
        return 0.0
    return float(np.log(both["latest"] / both["first"]).abs().mean() * 100)


def _measure(view: Readable, series: Expr, n: int, keys: Any, start: Any, end: Any) -> Revisions:
    binder = binder_of(view)
    first = binder.series(series.nth_release(1).node)
    (source,) = first.sources
    if first.type not in NUMERIC or source.dataset.spec.observed_by is None:
        raise InputError(
            f"Revisions are measured on numbers by period, and {series} is not such a series. "
            "See its changes with view.history()."
        )
    values = {"first": series.nth_release(1), "nth": series.nth_release(n), "latest": series}
    # Until the end these go by names that no key has.
    prefix = "_" * max(map(len, source.free_keys), default=0)
    read = view.read({prefix + name: one for name, one in values.items()}, keys=keys, start=start, end=end)
    table = pd.DataFrame({name: read.pop(prefix + name) for name in values}).astype(float)

    calendar, dating = first.axis.calendar, source.dataset.spec.dated_by
    period = periods_of(read["observed_at"], calendar)
    outputs = {"released_at": Output(_FirstOut(time_type(dating), first.sources, first))}
    cutoff = view._cutoff.interpreted(binder.columns)
    rows = Rows(len(table), {key: pa.array(read[key]) for key in source.free_keys}, period=period)
    found = collect(Job(outputs, binder.columns, cutoff, view._budget), rows)
    ended = source.dataset.spec.clock.release_by(calendar.end(period), calendar)
    lag = (numbers(found["released_at"].values) - ended) * (DAY if dating == "day" else 1)
    added = {
        "revision": table["latest"] - table["first"],
        "released_at": to_frame(found)["released_at"],
        "lag": pd.to_timedelta(lag, unit="us").round("s"),
    }
    left_out = read[list(source.free_keys)].assign(observed_at=period)[table["first"].isna()]
    changed = len(left_out) and len(left_out.merge(_changed(view, binder, first, keys)))
    return Revisions(series, beside(read, table.assign(**added)), changed)


def _changed(view: Readable, binder: Binder, series: Series, keys: Any) -> pd.DataFrame:
    """The entities and periods of the series in which a stored value was replaced."""
    (source,) = series.sources
    own = source.dataset.spec.calendar
    wanted = key_filter(keys, source.free_keys) | key_filter(source.fixed, ())
    scan = Scan(source.dataset, view._budget, sorted(binder.named[source]), wanted)
    history = to_frame(tables.history(scan, view._time(source.dataset)))
    replaced = history.dropna(subset="superseded_at").dropna(subset=scan.columns, how="all")
    period = periods_of(replaced["observed_at"], own)
    if series.axis.calendar.unit != own.unit:
        period = series.axis.calendar.containing(own, period)
    return replaced[list(source.free_keys)].assign(observed_at=period).drop_duplicates()


@dataclass(eq=False)
class _FirstOut(Term):
    first: Series

    def _values(self, block: Block) -> Values:
        assert block.period is not None
        released = self.first.ask(Changed(self.by_instant), Points(block.cutoff, block.period))
        return np.where(np.isfinite(released), released, np.nan)
