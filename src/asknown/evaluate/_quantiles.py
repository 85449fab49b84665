"""Scores of quantile forecasts."""

import math

import numpy as np
import pandas as pd

from asknown.backtest import Backtest, Backtests
from asknown.errors import InputError
from asknown.evaluate import _inputs
from asknown.evaluate._backtests import NO_CHANGE, by_label


def score_quantiles(backtest: Backtest | Backtests) -> pd.DataFrame:
    """The pinball loss of a backtest's quantiles, and how often their intervals held the outcome.

    `pinball` is the mean over rows and levels. `coverage_80` is the share of outcomes from the 0.1 to the 0.9
    quantile, ends included, and so on for each pair of levels. The forecast of no change gives its one value
    at every level. Both are scored on the rows that have an outcome and both forecasts.

    Args:
        backtest: One whose function returned quantiles. Several labels give rows for each.

    Examples:
        >>> def usual(train, test):
        ...     return {level: train["next"].quantile(level) for level in (0.1, 0.5, 0.9)}
        >>> ak.evaluate.score_quantiles(training.backtest(usual, "next", refits=["2010-01-01"])).round(2)
                   rows  pinball  coverage_80
        forecast
        model        12     0.16         0.75
        no change    12     0.25          NaN
    """
    if isinstance(backtest, Backtests):
        return by_label(backtest, score_quantiles)
    if not isinstance(backtest, Backtest) or not backtest.quantiles:
        raise InputError(
            f"{backtest!r:.120} has no quantiles. Backtest a function that returns a column for each level, "
            "such as 0.1, 0.5 and 0.9."
        )
    levels = np.array(list(backtest.quantiles))
    outcomes = _inputs.floats(backtest.predictions[backtest.label], "The label")[:, None]
    forecasts = {"model": backtest.predictions[list(backtest.quantiles.values())].to_numpy(float)}
    if backtest._no_change is not None:
        forecasts[NO_CHANGE] = backtest._no_change[:, None]
    scored = ~np.isnan(np.hstack([outcomes, *forecasts.values()])).any(axis=1)
    errors = {name: pd.DataFrame((outcomes - forecast)[scored]) for name, forecast in forecasts.items()}
    losses = {
        name: np.maximum(levels * e.to_numpy(), (levels - 1) * e.to_numpy()) for name, e in errors.items()
    }
    table = pd.DataFrame(
        {
            "rows": scored.sum(),
            "pinball": {name: pd.Series(loss.ravel()).mean() for name, loss in losses.items()},
        }
    )
    for low, high in _intervals(levels):
        holds = (errors["model"][low] >= 0) & (errors["model"][high] <= 0)
        table.loc["model", f"coverage_{100 * (levels[high] - levels[low]):.6g}"] = holds.mean()
    return table.rename_axis("forecast")


def _intervals(levels: np.ndarray) -> list[tuple[int, int]]:
    """The places of the pairs of levels that bound a central interval, narrowest first."""
    return [
        (int(low), high)
        for low in np.argsort(-levels)
        for high, level in enumerate(levels)
        if levels[low] < level and math.isclose(levels[low] + level, 1)
    ]
