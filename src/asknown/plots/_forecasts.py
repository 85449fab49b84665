"""Pictures of probability forecasts. Each takes a score or a backtest, or several by name."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np

from asknown._extras import require
from asknown.backtest import Backtest, Backtests
from asknown.errors import InputError
from asknown.evaluate import Score, Scorecard, from_points, score_backtest, to_points
from asknown.evaluate._backtests import places, require_probabilities
from asknown.plots import _style
from asknown.plots._style import BLUE, GREY, LINES, PALE

Scored = Score | Backtest | Backtests | Mapping[str, Score | Backtest]


def roc(scored: Scored, *, ax: Any = None) -> Any:
    """Draws the ROC curve, which is the recall against the rate of false alarms.

    Args:
        scored: A score or a backtest, or several by name.
        ax: As for `vintages`.

    Examples:
        >>> ak.plots.roc(ak.evaluate.score([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])).get_xlabel()
        'false alarm rate'
    """
    scores = _scores(scored)
    if any(np.isnan(score.auc) for score in scores.values()):
        raise InputError("The outcomes are all of one class, so there is no ROC curve. Score a longer span.")
    ax = _square(ax, "ROC", "false alarm rate", "recall")
    curve = require("sklearn.metrics", extra="evaluate").roc_curve
    lines = [
        ax.plot(*curve(s.y, s.p)[:2], color=colour)[0] for s, colour in zip(scores.values(), cycle(LINES))
    ]
    _style.legend(
        ax, lines, [f"{name}: AUC {score.auc:.2f}" for name, score in scores.items()], "lower right"
    )
    return ax


def calibration(scored: Scored, *, bins: int = 10, ax: Any = None) -> Any:
    """Draws the share that came true against the forecast probability, with each point's number of rows.

    Args:
        scored: A score or a backtest, or several by name.
        bins: How many equal bands to cut the probabilities into.
        ax: As for `vintages`.

    Examples:
        >>> ak.plots.calibration(ak.evaluate.score([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])).get_ylabel()
        'share that came true'
    """
    scores, lines = _scores(scored), []
    ax = _square(ax, "Calibration, with counts", "forecast probability", "share that came true")
    for score, colour, place in zip(scores.values(), cycle(LINES), cycle([(-4, 7), (9, -3), (2, -12)])):
        table = score.calibration(bins).dropna()
        lines += ax.plot(table["predicted"], table["observed"], "o-", color=colour, markersize=4, linewidth=1)
        for x, y, count in table[["predicted", "observed", "count"]].itertuples(index=False):
            ax.annotate(f"{count:,}", (x, y), place, textcoords="offset points", color=colour, fontsize=8)
    _style.legend(ax, lines, scores, "upper left")
    return ax


def probabilities(backtests: Backtest | Backtests | Mapping[str, Backtest], *, ax: Any = None) -> Any:
    """Draws forecasts through time, and shades the first backtest's positive outcomes.

    A panel is averaged at each time.

    Args:
        backtests: A backtest that has probabilities, or several by name.
        ax: As for `vintages`.

    Examples:
        >>> backtest = training.backtest(ak.evaluate.simple_model("logit"), "falls", refits=["2010-01-01"])
        >>> ak.plots.probabilities(backtest).get_title("left")
        'Forecasts and outcomes'
    """
    named, handles = by_name(backtests), list[Any]()
    ax = _style.axes(ax, "Forecasts and outcomes", "decision", "probability")
    for backtest, colour in zip(named.values(), cycle(LINES)):
        require_probabilities(backtest)
        rows = backtest.predictions[["probability", backtest.label]].astype(float)
        mean = rows.groupby(places(backtest)[0]).mean()
        if not handles:
            handles.append(
                ax.fill_between(mean.index, mean[backtest.label], step="mid", color=PALE, linewidth=0)
            )
        handles += ax.plot(mean["probability"], color=colour, linewidth=1.2)
    ax.set_ylim(0, 1.02)
    ax.margins(x=0)
    _style.dated(ax.xaxis)
    _style.legend(ax, handles, ["outcome", *named])
    return ax


def nomogram(card: Scorecard, X: Any, *, ax: Any = None) -> Any:
    """Draws a scorecard as scales.

    Read each feature's points off the top scale, add them, and read the probability under their total.

    Args:
        card: The scorecard.
        X: The rows whose range of values the scales cover.
        ax: As for `vintages`.

    Examples:
        >>> card = ak.evaluate.Scorecard(200, pd.Series({"arrears": 20, "years": -3}), offset=200, pdo=20)
        >>> ak.plots.nomogram(card, [[0, 1], [3, 10]]).get_title("left")
        'Nomogram: the score is 170.0 plus the total'
    """
    scales, ticks = card.nomogram(X), _style.library("ticker").MaxNLocator
    widest, total, start = scales["points"].max(), scales["points"].sum(), scales["start"].iloc[0]
    if not widest > 0:
        raise InputError("No feature moves the score over these rows. Give rows in which the features vary.")
    ax, names = _style.axes(ax, f"Nomogram: the score is {start:.1f} plus the total"), list[str]()

    def rule(name: object, low: float, high: float, width: float, marks: Any = None) -> None:
        """A scale from `low` to `high` over this share of the width; `marks` maps labels to places on it."""
        row = len(names)
        names.append(_style.literal(name))
        ax.plot([0, width], [row, row], color=BLUE, linewidth=1)
        if marks is None:
            marks = {f"{v:g}": v for v in ticks(max(int(10 * width), 1)).tick_values(*sorted((low, high)))}
        for label, value in marks.items() if high != low else ():
            if -1e-9 <= (share := (value - low) / (high - low)) <= 1 + 1e-9:
                ax.plot(share * width, row, "|", color=BLUE)
                ax.annotate(
                    label, (share * width, row), (0, 6), textcoords="offset points", ha="center", fontsize=8
                )

    rule("points", 0, widest, 1)
    for name, least, most, points in scales[["least", "most", "points"]].itertuples():
        is_short = points < widest / 5
        rule(name, least, most, points / widest, {} if is_short else None)
        if is_short:
            ax.text(points / widest + 0.02, len(names) - 1, f"{least:g} to {most:g}", va="center", fontsize=8)
    rule("total", 0, total, 1)
    scale = {"offset": card.offset, "pdo": card.pdo}
    usual = [0.001, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 0.999]
    marks = {f"{p:g}": to_points(p, **scale) for p in usual}
    if sum(start <= points <= start + total for points in marks.values()) < 2:
        marks = {f"{from_points(points, **scale):.3g}": points for points in (start, start + total)}
    rule("probability", start, start + total, 1, marks)
    ax.set(xticks=[], ylim=(len(names) - 0.5, -0.7))
    ax.set_yticks(range(len(names)), names)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return ax


def _square(ax: Any, title: str, x: str, y: str) -> Any:
    ax = _style.axes(ax, title, x, y)
    ax.plot([0, 1], [0, 1], ":", color=GREY, linewidth=1)
    ax.set(xlim=(-0.02, 1.05), ylim=(-0.02, 1.07))
    return ax


def by_name(given: Any) -> dict[str, Any]:
    if isinstance(given, Backtests):
        return {label: given[label] for label in given.labels}
    return dict(given) if isinstance(given, Mapping) else {"model": given}


def _scores(scored: Scored) -> dict[str, Score]:
    named = by_name(scored)
    for one in named.values():
        if not isinstance(one, Score):
            require_probabilities(one)
    return {name: one if isinstance(one, Score) else score_backtest(one) for name, one in named.items()}
