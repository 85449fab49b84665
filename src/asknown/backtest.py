"""A model refitted through time, on only what was published by each refit."""

import re
import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from asknown import _html
from asknown._model.expr import Expr
from asknown._model.nodes import Node
from asknown._progress import counted
from asknown._query.deliver.merge import collect
from asknown._query.values import NUMERIC, Columns, Typed, numbers, to_frame, to_pandas
from asknown._storage.log import unknown
from asknown._time.times import Array
from asknown._training import matrix
from asknown._training.decisions import DECIDED_AT
from asknown._training.folds import Splitter
from asknown._training.forecasters import Problem, forecaster
from asknown._training.no_change import no_change
from asknown._training.plan import Plan, known_at
from asknown.errors import AsknownWarning, InputError

_ADDED = ("fold", "prediction", "probability")
_ADDED_WHEN_LONG = ("label", "observed_at", "outcome", "known_at")
_QUANTILE = re.compile(r"q(0\.[0-9]+|[0-9.]+e-[0-9]+)")


class Backtest:
    """One label's forecasts, each made by a model that was fitted on what was published by its fold's cutoff.

    Examples:
        >>> backtest = training.backtest(ak.evaluate.simple_model("linear"), "next", refits=["2012-01-01"])
        >>> backtest.predictions[["decided_at", "next", "prediction"]].round({"next": 2, "prediction": 2})
           decided_at  next  prediction
        28 2012-03-31 -0.05        0.12
        29 2012-06-30  1.04        0.14
        30 2012-09-30 -0.14        0.00
        31 2012-12-31  0.27        0.39
    """

    label: str
    """The label's name."""
    predictions: pd.DataFrame
    """A row for each test decision: the caller's columns, its `fold`'s cutoff, the label as of the view's
    cutoff, and the `prediction`. A classifier of two classes adds the `probability` of the greater, and a
    function may add quantiles such as `q0.9`."""
    folds: pd.DataFrame
    """A row for each fold: `cutoff`, `train` and `test` sizes, and `skipped`, which says why it was not fitted."""
    estimators: dict[pd.Timestamp, Any]
    """The fitted copies, by cutoff. A function stands for itself."""
    quantiles: dict[float, str]
    """The level of each quantile that was forecast, and its column among the predictions."""

    def __init__(self, plan: Plan, columns: Columns, splitter: Splitter, estimator: Any) -> None:
        self.label, self._splitter = splitter.label, splitter
        self._features = {name: columns[name] for name in plan.features}
        given = plan.decisions.to_pandas()
        _refuse_taken(_ADDED, [*given.columns, self.label])
        numbered = pd.RangeIndex(len(given))
        answers = self._fit(forecaster(estimator, lambda: _places(plan, given)), numbered)
        _refuse_taken(list(answers), [*given.columns, self.label])
        self.quantiles = {float(name[1:]): name for name in answers if _QUANTILE.fullmatch(name)}

        self._rows = np.flatnonzero(splitter.next_fold > 0)
        outcomes = to_frame({name: columns[name] for name in (self.label, known_at(self.label))}, numbered)
        outcomes.insert(0, "fold", self.folds["cutoff"].array.take(splitter.next_fold - 1))
        added = pd.concat([outcomes, answers], axis=1).set_axis(given.index)
        self.predictions = pd.concat([given, added], axis=1).take(self._rows)
        if len(unfitted := self.folds.dropna()):
            first = unfitted.iloc[0]
            warnings.warn(
                f"{len(unfitted)} of {len(self.folds)} folds were not fitted, so their predictions of "
                f"{self.label!r} are null; at {first['cutoff']}, {first['skipped']}. See the backtest's .folds.",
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
        """The predictions made before a fold whose outcomes were published by then, as they stood.

        Args:
            cutoff: One of the cutoffs in `folds`.

        Examples:
            >>> model = ak.evaluate.simple_model("linear")
            >>> backtest = training.backtest(model, "next", refits=["2010-01-01", "2011-01-01"])
            >>> backtest.outcomes_at("2011-01-01")[["decided_at", "next_known_at"]]
               decided_at next_known_at
            20 2010-03-31    2010-12-31
            21 2010-06-30    2010-12-31
        """
        if (fold := self._splitter.fold_at(cutoff)) is None:
            raise InputError(f"No fold was cut at {cutoff!r}. Take a cutoff from the backtest's .folds.")
        (split,) = self._splitter.splits([fold], whole_past=True)
        predicted = np.isin(split.train, self._rows)
        earlier = self.predictions.take(np.searchsorted(self._rows, split.train[predicted]))
        stood = to_frame(split.labels)[predicted]
        earlier = earlier.assign(**{name: stood[name].array for name in stood})
        return earlier[earlier["prediction"].notna().to_numpy()]

    def _fit(self, model: Any, numbered: pd.RangeIndex) -> pd.DataFrame:
        """Goes through the folds, and gives the forecasts for every row of the training set."""
        self.estimators, self._training_means = {}, dict[pd.Timestamp, float]()
        folds, predicted = [], []
        for split in counted(self._splitter.splits(), f"Fitting folds of {self.label}", len(self._splitter)):
            y = matrix.outcome(self.label, split.labels[self.label], numbered[split.train])
            skipped = _why_not(y, model.needs_two_classes)
            folds.append((split.cutoff, len(split.train), len(split.test), skipped))
            if skipped is not None:
                continue
            if y.dtype.kind in "bif":
                self._training_means[split.cutoff] = y.mean()
            X = matrix.training_features(self._features, split, numbered)
            test = matrix.features(self._features, split.test, numbered)
            self.estimators[split.cutoff], found = model.forecast(Problem(split.cutoff, X, y, test))
            if len(found):
                nullable = {"b": "boolean", "i": "Int64"}.get(found["prediction"].dtype.kind)
                predicted.append(found.astype({"prediction": nullable}) if nullable else found)
        self.folds = pd.DataFrame(folds, columns=["cutoff", "train", "test", "skipped"])
        answers = pd.concat(predicted or [pd.DataFrame({"prediction": []})]).reindex(numbered)
        if len({kind for fitted in self.estimators.values() for kind in getattr(fitted, "classes_", ())}) > 2:
            # A fold that saw only two would give another class's probability.
            return answers[["prediction"]]
        return answers

    @property
    def _is_numeric(self) -> bool:
        return self._splitter.labels[self.label].type in NUMERIC

    @cached_property
    def _no_change(self) -> Array | None:
        """For each prediction, the forecast of no change in real time, if the label has one."""
        try:
            node = no_change(self._splitter.plan.labels[self.label]) if self._is_numeric else None
            return None if node is None else numbers(self._read(node).values)
        except InputError:  # Some windows can look ahead and not back, such as those over first releases.
            return None

    def _observed_at(self) -> Any:
        """For each prediction, the period that the label is about, if it is about one."""
        try:
            node = Expr(self._splitter.plan.labels[self.label]).observed_at().node
            return to_pandas(*self._read(node))
        except InputError:
            return pd.NaT

    def _read(self, node: Node) -> Typed:
        plan = self._splitter.plan.asking(self.label, node)
        return collect(plan.only([self.label]), plan.rows.take(self._rows))[self.label]


class Backtests:
    """The backtests of several labels over the same features and refits. `backtests["label"]` gives one.

    Examples:
        >>> backtests = training.backtest(lambda train, test: 0, ["next", "falls"], refits=["2012-01-01"])
        >>> backtests.folds
           label     cutoff  train  test skipped
        0   next 2012-01-01     26     4    None
        1  falls 2012-01-01     26     4    None
    """

    def __init__(self, by_label: Mapping[str, Backtest]) -> None:
        self._by_label = dict(by_label)
        for label, one in by_label.items():
            _refuse_taken(_ADDED_WHEN_LONG, one.predictions.columns.drop(label))

    @property
    def labels(self) -> list[str]:
        """The labels' names, in the order in which they were given."""
        return list(self._by_label)

    def __getitem__(self, label: str) -> Backtest:
        if label not in self._by_label:
            raise unknown("label", str(label), self.labels, "this backtest")
        return self._by_label[label]

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """A row for each label and test decision.

        After the caller's columns and the `fold` come the `label`'s name, the period that it is about
        (`observed_at`), its `outcome`, when that was `known_at`, and the forecasts.
        """
        parts = []
        for label, one in self._by_label.items():
            part = one.predictions.rename(columns={label: "outcome", known_at(label): "known_at"})
            place = part.columns.get_loc("outcome")
            part.insert(place, "observed_at", one._observed_at())
            part.insert(place, "label", label)
            parts.append(part)
        # Left to itself, pandas would turn one label's booleans into another's numbers.
        kinds = {name: {part[name].dtype.kind for part in parts} for name in ("outcome", "prediction")}
        mixed = {name: object for name, found in kinds.items() if "b" in found and len(found) > 1}
        return pd.concat([part.astype(mixed) for part in parts])

    @cached_property
    def folds(self) -> pd.DataFrame:
        """A row for each label and fold."""
        folds = pd.concat({label: one.folds for label, one in self._by_label.items()}, names=["label"])
        return folds.reset_index("label").reset_index(drop=True)

    def _repr_html_(self) -> str:
        return _html.paragraph(repr(self).strip("<>")) + _html.table(self.folds.head(200))

    def __repr__(self) -> str:
        predicted = sum(int(one.predictions["prediction"].count()) for one in self._by_label.values())
        return f"<Backtests of {self.labels}: {predicted:,} predictions>"


def _places(plan: Plan, given: pd.DataFrame) -> pd.DataFrame:
    """Each row's time and keys. The caller's other columns are left out, since they may hold outcomes."""
    names = [DECIDED_AT, *plan.rows.keys]
    return pd.DataFrame(
        {n: (given[n] if n in given else given.index.get_level_values(n)).array for n in names}
    )


def _refuse_taken(added: Sequence[str], own: Sequence[Any]) -> None:
    if taken := set(added) & set(own):
        raise InputError(f"A backtest adds a column named {taken.pop()!r}, and so do you. Rename yours.")


def _why_not(y: pd.Series, needs_two_classes: bool) -> str | None:
    if y.empty:
        return "no label had been published"
    if needs_two_classes and y.nunique() < 2:
        return f"every published label was {y.iloc[0]}"
    return None
