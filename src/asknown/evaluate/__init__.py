"""Scores forecasts beside their baselines, and the small models that go with a point-in-time backtest."""

from asknown.evaluate._backtests import (
    both_ways,
    choose_thresholds,
    cost_threshold,
    score_backtest,
    score_regression,
)
from asknown.evaluate._forecast import recursive_forecast
from asknown.evaluate._points import (
    Scorecard,
    from_log_odds,
    from_points,
    log_odds,
    odds,
    scorecard,
    to_points,
)
from asknown.evaluate._quantiles import score_quantiles
from asknown.evaluate._score import Score, bootstrap, calibration, score
from asknown.evaluate._simple import model_for, simple_model
lazy from asknown.evaluate._averaging import BMA, compare_models

__all__ = [
    "BMA",
    "Score",
    "Scorecard",
    "bootstrap",
    "both_ways",
    "calibration",
    "choose_thresholds",
    "compare_models",
    "cost_threshold",
    "from_log_odds",
    "from_points",
    "log_odds",
    "model_for",
    "odds",
    "recursive_forecast",
    "score",
    "score_backtest",
    "score_quantiles",
    "score_regression",
    "scorecard",
    "simple_model",
    "to_points",
]
