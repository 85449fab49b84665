"""Thresholds and scores for a backtest."""

from collections.abc import Callable
from typing import Any, overload

import numpy as np
import pandas as pd

from asknown._extras import require
from asknown._query.values import NUMERIC, numbers
from asknown._storage.log import unknown
from asknown._training.entities import entity_numbers
from asknown.backtest import Backtest, Backtests
from asknown.errors import InputError
from asknown.evaluate import _inputs
from asknown.evaluate._score import Score, score
from asknown.training import TrainingSet

NO_CHANGE = "no change"


def cost_threshold(*, false_alarm: float, miss: float) -> float:
    """Gives the probability from which an alarm costs less than silence, for a calibrated forecast.

    Args:
        false_alarm: The cost of an alarm that does not come true.
        miss: The cost of a positive that had no alarm.

    Examples:
        >>> ak.evaluate.cost_threshold(false_alarm=3, miss=12)
        0.2
    """
    alarm = _inputs.positive(false_alarm, "false_alarm")
    return alarm / (alarm + _inputs.positive(miss, "miss"))


def choose_thresholds(backtest: Backtest, *, false_alarm: float = 1.0, miss: float = 1.0) -> pd.DataFrame:
    """Gives each fold the threshold that would have cost least on the earlier folds' predictions.

    Those are judged by their outcomes as published at the fold's cutoff. Until they hold both classes, the
    threshold is `cost_threshold`. It is infinity where no alarm at all was cheapest.

    Args:
        backtest: One that has probabilities.
        false_alarm: As for `cost_threshold`.
        miss: As for `cost_threshold`.

    Examples:
        >>> model = ak.evaluate.simple_model("logit")
        >>> backtest = training.backtest(model, "falls", refits=["2010-01-01", "2012-01-01"])
        >>> ak.evaluate.choose_thresholds(backtest, miss=4).round({"threshold": 2})
              cutoff  threshold  outcomes  positives
        0 2010-01-01        0.2         0          0
        1 2012-01-01        inf         6          1
    """
    require_probabilities(backtest)
    default, rows = cost_threshold(false_alarm=false_alarm, miss=miss), []
    for cutoff in backtest.folds["cutoff"]:
        past, threshold = backtest.outcomes_at(cutoff), default
        y = _inputs.outcomes(past[backtest.label])
        if 0 < (positives := int(y.sum())) < len(y):
            alarmed, caught, bars = require("sklearn.metrics", extra="evaluate").roc_curve(
                y, past["probability"]
            )
            cost = false_alarm * alarmed * (len(y) - positives) + miss * (1 - caught) * positives
            best = bars[np.isclose(cost, cost.min(), rtol=1e-12, atol=0)]
            threshold = best[np.argmin(np.abs(best - default))]
        rows.append((cutoff, threshold, len(y), positives))
    return pd.DataFrame(rows, columns=["cutoff", "threshold", "outcomes", "positives"])


@overload
def score_backtest(backtest: Backtest, threshold: float | pd.DataFrame = 0.5) -> Score: ...
@overload
def score_backtest(backtest: Backtests, threshold: float = 0.5) -> dict[str, Score]: ...
def score_backtest(
    backtest: Backtest | Backtests, threshold: float | pd.DataFrame = 0.5
) -> Score | dict[str, Score]:
    """Scores a backtest's probabilities. Several labels give a score for each, by name.

    Args:
        backtest: One of a classifier of two classes, or of a function that returned probabilities.
        threshold: One for all folds, or the table from `choose_thresholds`.

    Examples:
        >>> backtest = training.backtest(ak.evaluate.simple_model("logit"), "falls", refits=["2010-01-01"])
        >>> ak.evaluate.score_backtest(backtest).confusion
        {'true_positives': 3, 'false_positives': 0, 'false_negatives': 0, 'true_negatives': 9}
    """
    if isinstance(backtest, Backtests):
        return {label: score_backtest(backtest[label], threshold) for label in backtest.labels}
    require_probabilities(backtest)
    rows = backtest.predictions
    if isinstance(threshold, pd.DataFrame):
        threshold = rows["fold"].map(threshold.set_index("cutoff")["threshold"])
    times, entities = places(backtest)
    return score(rows[backtest.label], rows["probability"], threshold, times=times, entities=entities)


def score_regression(backtest: Backtest | Backtests, naive: str | None = None) -> pd.DataFrame:
    """RMSE, MAE and bias (prediction less outcome) of the model and of a naive forecast, on the rows that have both.

    Args:
        backtest: One of a number. Several labels give rows for each.
        naive: A feature's name, or `"no change"`. For one label the default is the mean of the labels that
            each fold was trained on. For a list of labels it is no change, wherever the label has such a forecast.

    Examples:
        >>> backtest = training.backtest(ak.evaluate.simple_model("linear"), "next", refits=["2010-01-01"])
        >>> ak.evaluate.score_regression(backtest, naive="no change").round(2)
                   rows  rmse   mae  bias
        forecast
        model        12  0.55  0.41 -0.27
        no change    12  0.60  0.51 -0.04
    """
    if isinstance(backtest, Backtests):
        return by_label(
            backtest,
            lambda one: score_regression(one, naive or (None if one._no_change is None else NO_CHANGE)),
        )
    if not isinstance(backtest, Backtest) or not backtest._is_numeric:
        raise InputError(
            f"{backtest!r:.120} is not a backtest of a number. Pass what training.backtest() returns."
        )
    rows = backtest.predictions
    forecasts = np.column_stack([_inputs.floats(rows["prediction"], "prediction"), _naive(backtest, naive)])
    outcomes = _inputs.floats(rows[backtest.label], "The label")
    errors = pd.DataFrame(forecasts - outcomes[:, None], columns=["model", naive or "training mean"]).dropna()
    scores = {"rmse": (errors**2).mean() ** 0.5, "mae": errors.abs().mean(), "bias": errors.mean()}
    return pd.DataFrame({"rows": errors.count(), **scores}).rename_axis("forecast")


def by_label(backtests: Backtests, table: Callable[[Backtest], pd.DataFrame]) -> pd.DataFrame:
    """Each label's table, one under another."""
    return pd.concat({label: table(backtests[label]) for label in backtests.labels}, names=["label"])


def _naive(backtest: Backtest, name: str | None) -> np.ndarray:
    if name is None:
        return (
            pd.Series(backtest._training_means, dtype=float).reindex(backtest.predictions["fold"]).to_numpy()
        )
    numeric = {name: column for name, column in backtest._features.items() if column.type in NUMERIC}
    if isinstance(name, str) and name in numeric:
        return numbers(numeric[name].values.take(backtest._rows))
    if not isinstance(name, str) or name != NO_CHANGE:
        raise unknown("numeric feature", str(name), numeric, "this backtest")
    if backtest._no_change is None:
        raise InputError(
            f"The label {backtest.label!r} has no forecast of no change. Add a feature that is your naive "
            "forecast, and give its name as naive=."
        )
    return backtest._no_change


def both_ways(
    training: TrainingSet, estimator: Any, label: str | list[str] | None = None, **options: Any
) -> dict[str, Any]:
    """Runs one backtest twice: in real time, and with hindsight in its features.

    Args:
        training: The training set.
        estimator: As for `TrainingSet.backtest`.
        label: As for `TrainingSet.backtest`.
        **options: Its other options, such as `refits`.

    Examples:
        >>> ak.evaluate.both_ways(training, ak.evaluate.simple_model("linear"), "next", refits="3y")["hindsight"]
        <Backtest of 'next': 2 of 2 folds fitted, 20 predictions>
    """
    runs = {"real time": training, "hindsight": training.with_hindsight()}
    return {name: rows.backtest(estimator, label, **options) for name, rows in runs.items()}


def places(backtest: Backtest) -> tuple[np.ndarray, np.ndarray]:
    """Each prediction's decision time, and a number for its entity."""
    rows = backtest._splitter.plan.rows.take(backtest._rows)
    assert rows.decided is not None
    return rows.decided.micros.view("M8[us]"), entity_numbers(rows.keys, rows.length)


def require_probabilities(backtest: Backtest) -> None:
    if isinstance(backtest, Backtests):
        raise InputError(f"This takes one label at a time. Pick one, as in backtest[{backtest.labels[0]!r}].")
    if "probability" not in getattr(backtest, "predictions", ()):
        raise InputError(
            f"{backtest!r:.120} has no probabilities. Backtest a classifier of two classes that has predict_proba, "
            "or use score_regression."
        )
