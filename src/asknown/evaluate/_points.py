"""Odds, points and scorecards. Points rise with the probability of class 1."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from asknown import _html
from asknown._extras import require
from asknown.errors import InputError
from asknown.evaluate import _inputs


def odds(p: Any) -> Any:
    values = _inputs.probabilities(p)
    with np.errstate(divide="ignore"):
        return _like(p, values / (1 - values))


def log_odds(p: Any) -> Any:
    with np.errstate(divide="ignore"):
        return _like(p, np.log(np.asarray(odds(p))))


def from_log_odds(z: Any) -> Any:
    with np.errstate(over="ignore"):
        return _like(z, 1 / (1 + np.exp(-_inputs.floats(z, "z"))))


def to_points(p: Any, *, offset: float, pdo: float) -> Any:
    """`offset` at even odds, and `pdo` more each time that the odds double."""
    return offset + _factor(pdo) * log_odds(p)


def from_points(points: Any, *, offset: float, pdo: float) -> Any:
    return _like(points, from_log_odds((_inputs.floats(points, "points") - offset) / _factor(pdo)))


@dataclass(frozen=True, eq=False)
class Scorecard:
    """A logistic model as a sum: `base`, plus so many points `per_unit` of each feature."""

    base: float
    per_unit: pd.Series
    offset: float
    pdo: float

    def _repr_html_(self) -> str:
        rule = f"{self.base:.6g} points to start. Even odds are {self.offset:g}, and {self.pdo:g} more double them."
        return _html.paragraph(rule) + _html.table(
            self.per_unit.rename_axis("feature").reset_index(name="points per unit")
        )

    def breakdown(self, X: Any) -> pd.DataFrame:
        """The points that each feature gives each row."""
        return self._features(X) * self.per_unit

    def points(self, X: Any) -> pd.Series:
        """Null for a row with a null feature."""
        return (self.base + self.breakdown(X).sum(axis=1, skipna=False)).rename("points")

    def probability(self, X: Any) -> pd.Series:
        return from_points(self.points(X), offset=self.offset, pdo=self.pdo).rename("probability")

    def nomogram(self, X: Any) -> pd.DataFrame:
        """For each feature, the value in X that scores `least`, the one that scores `most`, and the `points`
        between them. The card's points for a row are `start` plus those read off each scale."""
        values, rising = self._features(X), self.per_unit >= 0
        least, most = values.min().where(rising, values.max()), values.max().where(rising, values.min())
        start = self.base + (least * self.per_unit).sum()
        return pd.DataFrame(
            {"least": least, "most": most, "points": (most - least) * self.per_unit, "start": start}
        )

    def _features(self, X: Any) -> pd.DataFrame:
        names = self.per_unit.index
        try:
            table = X[names] if isinstance(X, pd.DataFrame) else pd.DataFrame(np.atleast_2d(X), columns=names)
            return table.astype(float)
        except (KeyError, ValueError, TypeError) as error:
            raise InputError(f"The scorecard needs numbers for {list(names)}: {error}") from None


def scorecard(model: Any, *, offset: float, pdo: float) -> Scorecard:
    """From a fitted statsmodels `Logit`, or a scikit-learn `LogisticRegression`, alone or after scalers."""
    is_statsmodels = type(getattr(model, "model", None)).__name__ == "Logit"
    intercept, slopes = _of_statsmodels(model) if is_statsmodels else _of_sklearn(model)
    return Scorecard(offset + _factor(pdo) * intercept, _factor(pdo) * slopes.rename("per_unit"), offset, pdo)


def _of_statsmodels(fit: Any) -> tuple[float, pd.Series]:
    weights = pd.Series(np.asarray(fit.params), fit.model.exog_names)
    is_constant = np.ptp(fit.model.exog, axis=0) == 0
    return float(weights[is_constant] @ fit.model.exog[0, is_constant]), weights[~is_constant]


def _of_sklearn(model: Any) -> tuple[float, pd.Series]:
    linear, scaling = (
        require(f"sklearn.{name}", extra="evaluate") for name in ("linear_model", "preprocessing")
    )
    scalers = scaling.StandardScaler, scaling.RobustScaler, scaling.MaxAbsScaler, scaling.MinMaxScaler
    *before, last = [step for _, step in getattr(model, "steps", [("", model)])]
    if not (
        isinstance(last, linear.LogisticRegression | linear.LogisticRegressionCV)
        and len(getattr(last, "classes_", ())) == 2
        and all(isinstance(step, scalers) and not getattr(step, "clip", False) for step in before)
    ):
        raise InputError(
            f"{model!r:.120} is not a sum of its features' log-odds. Give a fitted LogisticRegression of two "
            "classes, alone or after scalers, or a statsmodels Logit."
        )
    names, width = getattr(model, "feature_names_in_", None), model.n_features_in_
    slopes = last.coef_[0]
    for step in before:
        if step.scale_ is not None:
            slopes = slopes * step.scale_ if isinstance(step, scaling.MinMaxScaler) else slopes / step.scale_
    origin = np.zeros((1, width))
    z = model.decision_function(origin if names is None else pd.DataFrame(origin, columns=names))
    return float(z[0]), pd.Series(slopes, names)


def _factor(pdo: float) -> float:
    return _inputs.positive(pdo, "pdo") / math.log(2)


def _like(given: Any, values: Any) -> Any:
    if isinstance(given, pd.Series):
        return pd.Series(values, given.index, name=given.name)
    return values if np.ndim(values) else float(values)
