"""Odds, points and scorecards. Points rise with the probability of class 1."""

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
    """Turns probabilities into odds.

    Args:
        p: One probability, an array or a Series.

    Examples:
        >>> ak.evaluate.odds(0.75)
        3.0
    """
    values = _inputs.probabilities(p)
    with np.errstate(divide="ignore"):
        return _like(p, values / (1 - values))


def log_odds(p: Any) -> Any:
    """Turns probabilities into the natural logarithm of their odds.

    Args:
        p: One probability, an array or a Series.

    Examples:
        >>> round(ak.evaluate.log_odds(0.75), 3)
        1.099
    """
    with np.errstate(divide="ignore"):
        return _like(p, np.log(np.asarray(odds(p))))


def from_log_odds(z: Any) -> Any:
    """Turns log odds into probabilities.

    Args:
        z: One number, an array or a Series.

    Examples:
        >>> ak.evaluate.from_log_odds(0)
        0.5
    """
    with np.errstate(over="ignore"):
        return _like(z, 1 / (1 + np.exp(-_inputs.floats(z, "z"))))


def to_points(p: Any, *, offset: float, pdo: float) -> Any:
    """Turns probabilities into a scorecard's points.

    Args:
        p: One probability, an array or a Series.
        offset: The points at even odds.
        pdo: The points that double the odds.

    Examples:
        >>> round(ak.evaluate.to_points(0.8, offset=200, pdo=20))
        240
    """
    return offset + _factor(pdo) * log_odds(p)


def from_points(points: Any, *, offset: float, pdo: float) -> Any:
    """Turns a scorecard's points into probabilities.

    Args:
        points: One number, an array or a Series.
        offset: The points at even odds.
        pdo: The points that double the odds.

    Examples:
        >>> round(ak.evaluate.from_points(240, offset=200, pdo=20), 3)
        0.8
    """
    return _like(points, from_log_odds((_inputs.floats(points, "points") - offset) / _factor(pdo)))


@dataclass(frozen=True, eq=False)
class Scorecard:
    """A logistic model as a sum: `base`, plus so many points `per_unit` of each feature.

    Examples:
        >>> card = ak.evaluate.Scorecard(200, pd.Series({"arrears": 20}), offset=200, pdo=20)
        >>> card.points([2]).item()
        240.0
    """

    base: float
    """The points of a row whose features are all 0."""
    per_unit: pd.Series
    """The points for one more of each feature."""
    offset: float
    """The points at even odds."""
    pdo: float
    """The points that double the odds."""

    def _repr_html_(self) -> str:
        rule = f"{self.base:.6g} points to start. Even odds are {self.offset:g}, and {self.pdo:g} more double them."
        return _html.paragraph(rule) + _html.table(
            self.per_unit.rename_axis("feature").reset_index(name="points per unit")
        )

    def breakdown(self, X: Any) -> pd.DataFrame:
        """Gives the points that each feature adds to each row.

        Args:
            X: A table of features, or one row as a list.

        Examples:
            >>> card = ak.evaluate.Scorecard(200, pd.Series({"arrears": 20, "years": -3}), offset=200, pdo=20)
            >>> card.breakdown([2, 5])
               arrears  years
            0     40.0  -15.0
        """
        return self._features(X) * self.per_unit

    def points(self, X: Any) -> pd.Series:
        """Gives each row's total, which is null if a feature is.

        Args:
            X: As for `breakdown`.

        Examples:
            >>> card = ak.evaluate.Scorecard(200, pd.Series({"arrears": 20, "years": -3}), offset=200, pdo=20)
            >>> card.points([2, 5]).item()
            225.0
        """
        return (self.base + self.breakdown(X).sum(axis=1, skipna=False)).rename("points")

    def probability(self, X: Any) -> pd.Series:
        """Gives each row's probability of class 1.

        Args:
            X: As for `breakdown`.

        Examples:
            >>> card = ak.evaluate.Scorecard(200, pd.Series({"arrears": 20}), offset=200, pdo=20)
            >>> card.probability([2]).round(3).item()
            0.8
        """
        return from_points(self.points(X), offset=self.offset, pdo=self.pdo).rename("probability")

    def nomogram(self, X: Any) -> pd.DataFrame:
        """Gives each feature's value that scores `least`, the one that scores `most`, and the `points`
        between.

        A row's total is `start` plus the points that are read off each feature's scale.

        Args:
            X: The rows whose range of values the scales cover.

        Examples:
            >>> card = ak.evaluate.Scorecard(200, pd.Series({"arrears": 20, "years": -3}), offset=200, pdo=20)
            >>> card.nomogram([[0, 1], [3, 10]])
                     least  most  points  start
            arrears    0.0   3.0    60.0  170.0
            years     10.0   1.0    27.0  170.0
        """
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
    """Turns a fitted logistic model into a scorecard. Points rise with the probability of class 1.

    Args:
        model: A scikit-learn `LogisticRegression`, alone or after scalers, or a statsmodels `Logit`.
        offset: The points at even odds.
        pdo: The points that double the odds.

    Examples:
        >>> from sklearn.linear_model import LogisticRegression
        >>> model = LogisticRegression().fit(*training.xy("falls"))
        >>> ak.evaluate.scorecard(model, offset=200, pdo=20).per_unit.round().to_dict()
        {'growth': -27.0}
    """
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
