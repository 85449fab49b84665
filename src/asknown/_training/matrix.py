"""Features and labels as scikit-learn takes them."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from asknown._progress import counted
from asknown._query.values import (
    NUMERIC,
    Columns,
    Typed,
    Values,
    concatenate,
    is_null,
    numbers,
    to_arrow,
    to_pandas,
)
from asknown._storage.columns import differ
from asknown._time.duration import DAY
from asknown._time.times import Array
from asknown._training import outputs
from asknown._training.bitmaps import PackedFolds, packed
from asknown._training.folds import Split, Splitter
from asknown._training.refit import Refit
from asknown.errors import AsknownWarning, InputError


def features(columns: Columns, rows: Array, index: pd.Index) -> pd.DataFrame:
    """Numbers and booleans as floats, and durations as days."""
    return pd.DataFrame(
        {name: _feature(column, rows) for name, column in columns.items()}, index[rows], copy=False
    )


def outcome(name: str, column: Typed, index: pd.Index) -> pd.Series:
    """It holds no null, so it needs no nullable type."""
    values = to_pandas(*column)
    dtype = {"boolean": np.bool_, "integer": np.int64}.get(column.type)
    return pd.Series(values if dtype is None else values.to_numpy(dtype), index, name=name)


def xy(columns: Columns, name: str, label: Typed, index: pd.Index) -> tuple[pd.DataFrame, pd.Series]:
    rows = np.flatnonzero(~is_null(label.values))
    return features(columns, rows, index), outcome(
        name, Typed(label.values.take(rows), label.type), index[rows]
    )


def cv(columns: Columns, splitter: Splitter, index: pd.Index) -> tuple[pd.DataFrame, pd.Series, PackedFolds]:
    """A row of the result is a decision with one version of its label."""
    final, kind = splitter.labels[splitter.label]
    candidates, folds = _Candidates(final, kind), []
    for split, test in _usable(splitter):
        train = candidates.numbers(split.train, split.labels[splitter.label].values)
        candidates.is_used[test] = True
        folds.append((packed(train, len(candidates.rows)), test))

    used = np.flatnonzero(candidates.is_used)
    value = to_arrow(candidates.labels.take(used), kind).dictionary_encode().indices.to_numpy()
    _, first, place = np.unique(
        candidates.rows[used] * len(used) + value, return_index=True, return_inverse=True
    )
    places = np.empty(len(candidates.rows), np.int64)
    places[used], rows = place, candidates.rows[used[first]]
    y = outcome(splitter.label, Typed(candidates.labels.take(used[first]), kind), index[rows])
    return features(columns, rows, index), y, PackedFolds(folds, places)


def training_features(columns: Columns, split: Split, index: pd.Index) -> pd.DataFrame:
    """The features of a fold's training rows: from these columns, unless the fold reads them anew."""
    if split.refitted is None:
        return features(columns, split.train, index)
    return features(split.refitted(), np.arange(len(split.train)), index[split.train])


def refitted_xy(refit: Refit, name: str) -> tuple[pd.DataFrame, pd.Series]:
    """What `xy` gives, with the rows read from this vintage."""
    plan = refit.plan
    if refit.restates([name]):
        values, kind = refit.labels(name, np.arange(plan.rows.length))[name]
    else:
        values, kind = outputs.collect(plan, [name], refit.executor)[name]
    rows = np.flatnonzero(~is_null(values))
    rows = rows[refit.unseen(name, rows)]
    return xy(refit.features(rows), name, Typed(values.take(rows), kind), plan.decisions.index[rows])


def refitted_cv(
    columns: Columns, splitter: Splitter, index: pd.Index
) -> tuple[pd.DataFrame, pd.Series, list[tuple[Array, Array]]]:
    """Each fold has features of its own, so the result has each fold's training rows, and then its test rows."""
    label, (final, kind), X, y = splitter.label, splitter.labels[splitter.label], [], []
    for split, test in _usable(splitter):
        X += [training_features(columns, split, index), features(columns, test, index)]
        y += [
            outcome(label, split.labels[label], X[-2].index),
            outcome(label, Typed(final.take(test), kind), X[-1].index),
        ]
    places = np.split(np.arange(sum(map(len, y))), np.cumsum(list(map(len, y)))[:-1])
    return pd.concat(X), pd.concat(y), list(zip(places[::2], places[1::2], strict=True))


def _usable(splitter: Splitter) -> Iterator[tuple[Split, Array]]:
    """The folds that have rows on both sides, each with its test rows whose label is published."""
    published, empty = ~is_null(splitter.labels[splitter.label].values), []
    for split in counted(splitter.splits(), "Making folds", len(splitter)):
        if len(test := split.test[published[split.test]]) and len(split.train):
            yield split, test
        else:
            empty.append(split.cutoff)
    if len(empty) == len(splitter):
        raise InputError("No fold has both training rows and published test labels. Choose other refits.")
    if empty:
        warnings.warn(
            f"{len(empty)} of {len(splitter)} folds have no training row or no published test label, and are "
            f"left out: {', '.join(map(str, empty[:5]))}.",
            AsknownWarning,
            stacklevel=4,
        )


class _Candidates:
    """Pairs of a row and a version of its label: first each row with its final one, then those that folds used."""

    def __init__(self, final: Values, kind: str) -> None:
        self.rows, self.labels, self.is_used = np.arange(len(final)), final, np.zeros(len(final), bool)
        self._kind, self._previous = kind, self.rows.copy()

    def numbers(self, rows: Array, labels: Values) -> Array:
        """The candidate for each of these pairs. Most are the one that the row had in the fold before."""
        kind = self._kind
        before = to_arrow(self.labels.take(self._previous[rows]), kind)
        if len(changed := np.flatnonzero(differ([to_arrow(labels, kind)], [before], len(rows)))):
            self._previous[rows[changed]] = len(self.rows) + np.arange(len(changed))
            self.rows = np.append(self.rows, rows[changed])
            self.labels = concatenate([self.labels, labels.take(changed)], kind)
            self.is_used = np.append(self.is_used, np.zeros(len(changed), bool))
        self.is_used[found := self._previous[rows]] = True
        return found


def _feature(column: Typed, rows: Array) -> Any:
    values = column.values.take(rows)
    if column.type == "duration":
        return numbers(values) / DAY
    return numbers(values) if column.type in NUMERIC else to_pandas(values, column.type)
