"""A model refitted through time, on only what was published by each refit."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import pandas as pd

from asknown import _html
from asknown._extras import require
from asknown._query.values import Columns, to_frame
from asknown._training import matrix
from asknown._training.folds import Splitter
from asknown._training.plan import Plan, known_at
from asknown.errors import AsknownWarning, InputError

_ADDED = ("fold", "prediction", "probability")


class Backtest:
    label: str
    predictions: pd.DataFrame
    """A row for each test decision: the caller's columns, its `fold`'s cutoff, the label as of the view's
    cutoff, `prediction` and, from a classifier of two classes, the `probability` of the greater."""
    folds: pd.DataFrame
    """A row for each fold: `cutoff`, `train` and `test` sizes, and `skipped`, which says why it was not fitted."""
    estimators: dict[pd.Timestamp, Any]
    """The fitted copies, by cutoff."""

    def __init__(self, plan: Plan, columns: Columns, splitter: Splitter, estimator: Any) -> None:
        self.label, self._splitter = splitter.label, splitter
        given, base = plan.decisions.to_pandas(), require("sklearn.base", extra="evaluate")
        if taken := set(_ADDED) & {*given.columns, self.label}:
            raise InputError(f"A backtest adds a column named {taken.pop()!r}, and so do you. Rename yours.")
        if (
            not hasattr(estimator, "fit")
            or not hasattr(estimator, "get_params")
            or isinstance(estimator, type)
        ):
            raise InputError(f"{estimator!r:.80} is not a scikit-learn estimator. Pass one, such as Ridge().")
        features, numbered = {name: columns[name] for name in plan.features}, pd.RangeIndex(len(given))
        self._features, self._training_means = features, dict[pd.Timestamp, float]()
        self.estimators, folds, predicted = {}, [], [pd.DataFrame({"prediction": []})]
        for split in splitter.splits():
            y = matrix.outcome(self.label, split.labels[self.label], numbered[split.train])
            skipped = _why_not(y, base.is_classifier(estimator))
            folds.append((split.cutoff, len(split.train), len(split.test), skipped))
            if skipped is None:
                train, test = (
                    matrix.features(features, rows, numbered) for rows in (split.train, split.test)
                )
                if y.dtype.kind in "bif":
                    self._training_means[split.cutoff] = y.mean()
                model = self.estimators[split.cutoff] = base.clone(estimator)
                predicted.append(_fit_and_predict(model, train, y, test, split.cutoff))
        self.folds = pd.DataFrame(folds, columns=["cutoff", "train", "test", "skipped"])

        self._rows = np.flatnonzero(splitter.next_fold > 0)
        outcomes = to_frame({name: columns[name] for name in (self.label, known_at(self.label))}, numbered)
        outcomes.insert(0, "fold", self.folds["cutoff"].array.take(splitter.next_fold - 1))
        answers = pd.concat([part for part in predicted if len(part)] or predicted[:1]).reindex(numbered)
        if len({kind for model in self.estimators.values() for kind in getattr(model, "classes_", ())}) > 2:
            # A fold that saw only two would give another class's probability.
            answers = answers[["prediction"]]
        added = pd.concat([outcomes, answers], axis=1).set_axis(given.index)
        self.predictions = pd.concat([given, added], axis=1).take(self._rows)
        if len(unfitted := self.folds.dropna()):
            first = unfitted.iloc[0]
            warnings.warn(
                f"{len(unfitted)} of {len(folds)} folds were not fitted, so their predictions are null; at "
                f"{first['cutoff']}, {first['skipped']}. See the backtest's .folds.",
                AsknownWarning,
                stacklevel=3,
            )

    def _repr_html_(self) -> str:
        return _html.paragraph(repr(self).strip("<>")) + _html.table(self.folds.head(200))

    def __repr__(self) -> str:
        predicted = int(self.predictions["prediction"].notna().sum())
        return (
            f"<Backtest of {self.label!r}: {len(self.estimators)} of {len(self.folds)} folds fitted, "
            f"{predicted:,} predictions>"
        )

    def outcomes_at(self, cutoff: Any) -> pd.DataFrame:
        """The predictions made before this fold whose outcomes were published by then, as they stood."""
        if (time := pd.to_datetime(cutoff, errors="coerce")) not in self._splitter.cutoffs:
            raise InputError(f"No fold was cut at {cutoff!r}. Take a cutoff from the backtest's .folds.")
        (split,) = self._splitter.splits([self._splitter.cutoffs.index(time)], whole_past=True)
        predicted = np.isin(split.train, self._rows)
        earlier = self.predictions.take(np.searchsorted(self._rows, split.train[predicted]))
        stood = to_frame(split.labels)[predicted]
        earlier = earlier.assign(**{name: stood[name].array for name in stood})
        return earlier[earlier["prediction"].notna().to_numpy()]


def _why_not(y: pd.Series, is_classifier: bool) -> str | None:
    if y.empty:
        return "no label had been published"
    if is_classifier and y.nunique() < 2:
        return f"every published label was {y.iloc[0]}"
    return None


def _fit_and_predict(
    model: Any, X: pd.DataFrame, y: pd.Series, test: pd.DataFrame, cutoff: Any
) -> pd.DataFrame:
    try:
        model.fit(X, y)
        if test.empty:
            return test[[]]
        found = pd.DataFrame({"prediction": model.predict(test)}, test.index)
        if hasattr(model, "predict_proba") and len(getattr(model, "classes_", ())) == 2:
            found["probability"] = model.predict_proba(test)[:, 1]
    except (ValueError, TypeError) as error:
        hint = ""
        if others := [name for name in X if X[name].dtype.kind != "f"]:
            hint += f" The features {others[:8]} are not numbers: encode them before it, or leave them out."
        if nulls := [name for name in X if X[name].isna().any() or test[name].isna().any()]:
            hint += f" The features {nulls[:8]} hold nulls: put an imputer before it, or use fill_null."
        reason = str(error).partition("\n")[0]
        raise InputError(f"The estimator failed on the fold cut at {cutoff}: {reason}{hint}") from error
    nullable = {"b": "boolean", "i": "Int64"}.get(found["prediction"].dtype.kind)
    return found.astype({"prediction": nullable}) if nullable else found
