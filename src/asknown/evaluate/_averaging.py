"""Logit and probit models, compared by AIC and BIC and averaged by posterior probability."""

import warnings
from collections.abc import Sequence
from itertools import combinations, product
from typing import Any, Self

import numpy as np
import pandas as pd

from asknown._extras import require
from asknown._time.times import Array
from asknown.errors import InputError

_base: Any = require("sklearn.base", extra="evaluate")
_validation = require("sklearn.utils.validation", extra="evaluate")
_glm = require("statsmodels.genmod.api", extra="evaluate")

MAX_FEATURES = 10
_LINKS = {"logit": _glm.families.links.Logit, "probit": _glm.families.links.Probit}


def compare_models(X: Any, y: Any, **options: Any) -> pd.DataFrame:
    """Gives a row for each model that `BMA` would average, the likeliest first.

    Args:
        X: The features, with no nulls.
        y: Outcomes of two classes.
        **options: Those of `BMA`.

    Examples:
        >>> ak.evaluate.compare_models(*training.xy("falls"))[["link", "features", "posterior"]].round(2)
             link   features  posterior
        0  probit  (growth,)       0.35
        1   logit  (growth,)       0.32
        2   logit         ()       0.17
        3  probit         ()       0.17
    """
    return BMA(**options).fit(X, y).models_


class BMA(_base.ClassifierMixin, _base.BaseEstimator):
    """A scikit-learn classifier that averages logit and probit models over subsets of the features.

    Each model has an intercept and no penalty. Its weight is proportional to exp(-BIC / 2). After `fit`,
    `models_` lists the models, and `inclusion_` has each feature's posterior probability.

    Args:
        links: `"logit"`, `"probit"` or both.
        subsets: The feature names of each model. By default it is every subset, for at most 10 features.

    Examples:
        >>> ak.evaluate.BMA().fit(*training.xy("falls")).inclusion_.round(2)
        growth    0.67
        dtype: float64
    """

    def __init__(
        self, links: Sequence[str] = ("logit", "probit"), subsets: Sequence[Sequence[Any]] | None = None
    ) -> None:
        self.links, self.subsets = links, subsets

    def fit(self, X: Any, y: Any) -> Self:
        """Fits every model, and weights them.

        Args:
            X: The features, with no nulls.
            y: Outcomes of two classes.

        Examples:
            >>> len(ak.evaluate.BMA(links=["logit"]).fit(*training.xy("falls")).models_)
            2
        """
        try:
            X, y = _validation.validate_data(self, X, y, dtype=float)
        except ValueError as error:
            raise InputError(str(error)) from None
        self.classes_, outcome = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            raise InputError(f"y has the classes {self.classes_[:5].tolist()}, and these models need two.")
        links = [self.links] if isinstance(self.links, str) else list(self.links)
        if not links or not set(links) <= set(_LINKS):
            raise InputError(f"links={self.links!r} is unknown. Choose from {list(_LINKS)}.")
        names = list(getattr(self, "feature_names_in_", range(X.shape[1])))
        self._centre, self._scale = X.mean(axis=0), np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1)
        design, rows, self._fits = self._design(X), [], []
        for link, subset in product(links, self._subsets(names)):
            columns, inverse = [0, *(names.index(name) + 1 for name in subset)], _LINKS[link]().inverse
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # separation is reported in the table
                fit = _glm.GLM(outcome, design[:, columns], _glm.families.Binomial(_LINKS[link]())).fit()
                separated = bool(((fit.mu > 0.5) == outcome).all())
                deviance = -2 * fit.llf
            criteria = deviance + 2 * len(columns), deviance + np.log(len(y)) * len(columns)
            rows.append((link, tuple(subset), -deviance / 2, *criteria, separated))
            self._fits.append((inverse, columns, fit.params))
        table = pd.DataFrame(rows, columns=["link", "features", "log_likelihood", "aic", "bic", "separated"])
        likelihood = np.exp((table["bic"].min() - table["bic"]) / 2)
        self._weights = (likelihood / likelihood.sum()).to_numpy()
        table.insert(5, "posterior", self._weights)
        self.models_ = table.sort_values("bic", kind="stable", ignore_index=True)
        self.inclusion_ = pd.Series(
            [self._weights @ [name in subset for subset in table["features"]] for name in names], names
        )
        return self

    def predict_proba(self, X: Any) -> Array:
        """Gives each row's probability of each class, averaged over the models.

        Args:
            X: The features.

        Examples:
            >>> ak.evaluate.BMA().fit(*training.xy("falls")).predict_proba(pd.DataFrame({"growth": [-1]})).round(2)
            array([[0.52, 0.48]])
        """
        _validation.check_is_fitted(self)
        design = self._design(_validation.validate_data(self, X, dtype=float, reset=False))
        with np.errstate(over="ignore"):
            each = [inverse(design[:, columns] @ weights) for inverse, columns, weights in self._fits]
        p = np.clip(self._weights @ np.array(each), 0, 1)
        return np.column_stack([1 - p, p])

    def predict(self, X: Any) -> Array:
        """Gives each row's likelier class.

        Args:
            X: The features.

        Examples:
            >>> ak.evaluate.BMA().fit(*training.xy("falls")).predict(pd.DataFrame({"growth": [-2, 1]}))
            array([ True, False])
        """
        is_greater = self.predict_proba(X)[:, 1] >= 0.5
        return self.classes_[is_greater.astype(int)]

    def _design(self, X: Array) -> Array:
        return np.column_stack([np.ones(len(X)), (X - self._centre) / self._scale])

    def _subsets(self, names: list[Any]) -> Sequence[Sequence[Any]]:
        if self.subsets is not None:
            if not len(self.subsets) or any(isinstance(s, str) or set(s) - set(names) for s in self.subsets):
                raise InputError(f"subsets={self.subsets!r:.120} is not a list of lists of {names[:12]}.")
            return self.subsets
        if len(names) > MAX_FEATURES:
            raise InputError(
                f"{len(names)} features have {2 ** len(names):,} subsets, and the limit is {MAX_FEATURES} "
                "features. List the models to average with subsets=."
            )
        return [subset for size in range(len(names) + 1) for subset in combinations(names, size)]
