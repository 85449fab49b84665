"""Pictures of what was published when."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from asknown._model.expr import Expr
from asknown._query.cutoff import Cutoff
from asknown._query.values import NUMERIC
from asknown._series import binder_of, expression_of
from asknown._time.parse import read_time
from asknown._time.times import Array
from asknown._training.plan import Plan, known_at
from asknown.audit._search import VERDICTS
from asknown.errors import InputError
from asknown.plots import _style
from asknown.plots._style import BLUE, GREY, ORANGE, PALE, PINK, RED, SKY
from asknown.view import View
lazy from asknown.audit import Audit
lazy from asknown.training import TrainingSet

_VERDICTS = dict(zip(VERDICTS, (PALE, ORANGE, RED, SKY, PINK), strict=True))
_MOST_BARS = 80


def vintages(
    view: View, expression: Expr | str, *, start: Any = None, end: Any = None, most: int = 24, ax: Any = None
) -> Any:
    """Draws one series as each vintage had it, with the newest in black.

    Args:
        view: The vintages to draw from.
        expression: A series, or the name of a dataset or column.
        start: A time in the first period to show.
        end: A time in the last.
        most: The most vintages to draw. They are evenly spaced.
        ax: The matplotlib axes to draw on. By default it makes a new figure.

    Examples:
        >>> len(ak.plots.vintages(view, growth, start="2008", end="2009", most=5).lines)
        5
    """
    series, releases = _vintages(view, expression, start, end)
    chosen = releases[np.unique(np.linspace(len(releases) - 1, 0, max(most, 1)).round().astype(int))]
    matrix = _matrix(view, series, chosen, start, end)
    ax = _style.axes(ax, f"Vintages of {series}")
    dates = _style.library("dates")
    when = dates.date2num(matrix.columns)
    scale = _style.library("cm").ScalarMappable(cmap="viridis_r")
    scale.set_clim(when[0] - 1, when[-1])
    for time, (_, line) in zip(when[:-1], matrix.items(), strict=False):
        ax.plot(line, color=scale.to_rgba(time), linewidth=1)
    ax.plot(matrix.iloc[:, -1], color="black", linewidth=1.8, marker="." if len(matrix) < 3 else None)
    _style.dated(ax.xaxis)
    _style.dated(ax.figure.colorbar(scale, ax=ax, label="vintage (newest in black)").ax.yaxis)
    return ax


def triangle(
    view: View, expression: Expr | str, *, start: Any = None, end: Any = None, most: int = 40, ax: Any = None
) -> Any:
    """Draws periods against vintages, coloured by the revision since the first vintage shown to hold each.

    Args:
        view: The vintages to draw from.
        expression: A series, or the name of a dataset or column.
        start: A time in the first period to show.
        end: A time in the last.
        most: How many consecutive vintages to show: those from `start`, or else the newest.
        ax: As for `vintages`.

    Examples:
        >>> ak.plots.triangle(view, north).get_title("left")
        'Revisions of ak.col("sales").where(shop="north")'
    """
    series, releases = _vintages(view, expression, start, end)
    chosen = releases[-max(most, 1) :] if start is None else releases[: max(most, 1)]
    matrix = _matrix(view, series, chosen, start, end)
    is_new = matrix.iloc[:, 0].isna()
    matrix = (matrix[is_new] if is_new.sum() > 1 else matrix).tail(200)
    change = matrix.sub(matrix.bfill(axis=1).iloc[:, 0], axis=0)
    reach = float(change.abs().max(axis=None)) or 1.0
    ax = _style.axes(ax, f"Revisions of {series}", "vintage", "period")
    image = ax.imshow(
        change, cmap="coolwarm", vmin=-reach, vmax=reach, aspect="auto", interpolation="nearest"
    )
    for axis, times in ((ax.xaxis, matrix.columns), (ax.yaxis, matrix.index)):
        places = np.arange(0, len(times), len(times) // 5 + 1)
        axis.set_ticks(places, times[places].strftime("%Y-%m-%d" if times.is_normalized else "%m-%d %H:%M"))
    ax.figure.colorbar(image, ax=ax, label="revision")
    return ax


def published_labels(training: TrainingSet, *, ax: Any = None) -> Any:
    """Draws, for each label, which decisions' outcomes were published, pending or lost to a gap.

    Args:
        training: The training set.
        ax: As for `vintages`.

    Examples:
        >>> ak.plots.published_labels(training).get_title("left")
        'Labels published in the store'
    """
    plan, frame = training._plan, training.to_pandas()
    states = {
        name: np.select([frame[name].notna(), frame[known_at(name)].isna()], [0, 1], 2)
        for name in plan.labels
    }
    when = "in the store" if plan.job.cutoff.text is None else f"by {plan.job.cutoff.text}"
    colours = {"published": BLUE, "pending": PALE, "lost to a gap": GREY}
    return _strips(ax, f"Labels published {when}", plan, states, colours)


def audit(result: Audit, *, ax: Any = None) -> Any:
    """Draws the verdicts on each audited column's cells, through time.

    Args:
        result: What `view.audit` gave.
        ax: As for `vintages`.

    Examples:
        >>> table = pd.DataFrame({"decided_at": ["2024-02-10", "2024-03-10"], "units": [11, 20]})
        >>> ak.plots.audit(view.audit(table, {"units": north})).get_title("left")
        'Cells by verdict'
    """
    return _strips(ax, "Cells by verdict", result._plan, result._verdicts.codes, _VERDICTS)


def _strips(ax: Any, title: str, plan: Plan, states: Mapping[str, Array], colours: Mapping[str, str]) -> Any:
    """A strip for each name, in which each stretch of decision times is divided by its share of each state."""
    assert plan.rows.decided is not None
    if not plan.rows.length or not states:
        raise InputError("There is nothing to draw. Give some rows, and a label or audited column.")
    times, place = np.unique(plan.rows.decided.micros, return_inverse=True)
    step = -(-len(times) // _MOST_BARS)
    days = _style.library("dates").date2num(times.view("M8[us]"))
    edges = np.append(days[::step], days[-1] + (np.median(np.diff(days)) if len(days) > 1 else 1))
    ax, kinds = _style.axes(ax, title, "decision"), len(colours)
    for row, codes in enumerate(states.values()):
        counts = np.bincount(place // step * kinds + codes, minlength=(len(edges) - 1) * kinds).reshape(
            -1, kinds
        )
        shares = counts / counts.sum(axis=1, keepdims=True)
        tops = row - 0.4 + 0.8 * shares.cumsum(axis=1)
        for top, share, colour in zip(tops.T, shares.T, colours.values(), strict=True):
            ax.stairs(top, edges, baseline=top - 0.8 * share, fill=True, color=colour, linewidth=0)
    ax.set(xlim=edges[[0, -1]], ylim=(len(states) - 0.5, -0.5))
    ax.set_yticks(range(len(states)), [_style.literal(name) for name in states])
    ax.spines["left"].set_visible(False)
    _style.dated(ax.xaxis)
    patch = _style.library("patches").Patch
    _style.legend(ax, [patch(color=colour) for colour in colours.values()], colours)
    return ax


def _vintages(view: View, expression: Expr | str, start: Any, end: Any) -> tuple[Expr, pd.DatetimeIndex]:
    """The series, and its releases from the first of these periods on."""
    series = expression_of(expression)
    newest = view.read({"value": series}, start=start, end=end)
    bound = binder_of(view).series(series.node)
    if list(newest) != ["observed_at", "value"] or bound.type not in NUMERIC or newest.empty:
        raise InputError(
            f"{series} is not one series of numbers with periods in this view. "
            "Fix its keys with .where(), or widen the dates."
        )
    found = [view.releases(s.dataset.name, keys=dict(s.fixed) or None)["released_at"] for s in bound.sources]
    if len({times.dt.tz for times in found}) > 1:
        raise InputError(f"{series} reads datasets dated by day and by instant. Draw them apart.")
    releases = pd.DatetimeIndex(pd.concat(found).unique()).sort_values()
    releases = releases[releases >= max(times.min() for times in found)]
    since = releases.tz_localize(None).searchsorted(newest["observed_at"].iloc[0].tz_localize(None))
    return series, releases[min(since, len(releases) - 1) :]


def _matrix(view: View, series: Expr, releases: Sequence[pd.Timestamp], start: Any, end: Any) -> pd.DataFrame:
    datasets, columns = [source.dataset for source in binder_of(view).series(series.node).sources], {}
    for release in releases:
        then = View(view._unchecked, Cutoff(read_time(release, "A vintage")), view._budget)
        # A release's whole day may run past a cutoff that is an instant.
        if any(then._time(dataset) > view._time(dataset) for dataset in datasets):
            then = view
        columns[release] = then.read({"value": series}, start=start, end=end).set_index("observed_at")[
            "value"
        ]
    return pd.DataFrame(columns).sort_index().astype(float)
