"""Features and labels as scikit-learn takes them."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import pandas as pd

from asknown._query.values import NUMERIC, Columns, Typed, concatenate, is_null, numbers, to_arrow, to_pandas
from asknown._storage.columns import differ
from asknown._time.duration import DAY
from asknown._time.times import Array
from asknown._training.folds import Splitter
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


def cv(
    columns: Columns, splitter: Splitter, index: pd.Index
) -> tuple[pd.DataFrame, pd.Series, list[tuple[Array, Array]]]:
    """A row of the result is a decision with one version of its label."""
    final, kind = splitter.labels[splitter.label]
    count, published = len(final), ~is_null(final)
    folds, empty, rewritten_rows, rewritten = [], [], [np.empty(0, np.int64)], [final[:0]]
    for split in splitter.splits():
        test, stood = split.test[published[split.test]], split.labels[splitter.label].values
        if not len(split.train) or not len(test):
            empty.append(split.cutoff)
            continue
        differs = differ([to_arrow(stood, kind)], [to_arrow(final.take(split.train), kind)], len(stood))
        train = split.train.copy()
        train[differs] = count + sum(map(len, rewritten_rows)) + np.arange(differs.sum())
        folds.append((train, test))
        rewritten_rows.append(split.train[differs])
        rewritten.append(stood.take(np.flatnonzero(differs)))
    if not folds:
        raise InputError("No fold has both training rows and published test labels. Choose other refits.")
    if empty:
        warnings.warn(
            f"{len(empty)} of {len(splitter)} folds have no training row or no published test label, and are "
            f"left out: {', '.join(map(str, empty[:5]))}.",
            AsknownWarning,
            stacklevel=3,
        )

    row, versions = (
        np.concatenate([np.arange(count), *rewritten_rows]),
        concatenate([final, *rewritten], kind),
    )
    used = np.zeros(len(row), bool)
    for part in (part for fold in folds for part in fold):
        used[part] = True
    used = np.flatnonzero(used)
    value = to_arrow(versions.take(used), kind).dictionary_encode().indices.to_numpy()
    _, first, place = np.unique(row[used] * len(used) + value, return_index=True, return_inverse=True)
    places = np.empty(len(row), np.int64)
    places[used], rows = place, row[used[first]]
    y = outcome(splitter.label, Typed(versions.take(used[first]), kind), index[rows])
    return features(columns, rows, index), y, [(places[train], places[test]) for train, test in folds]


def _feature(column: Typed, rows: Array) -> Any:
    values = column.values.take(rows)
    if column.type == "duration":
        return numbers(values) / DAY
    return numbers(values) if column.type in NUMERIC else to_pandas(values, column.type)
