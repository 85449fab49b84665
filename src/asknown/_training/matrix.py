"""Features and labels as scikit-learn takes them."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from asknown._query.values import NUMERIC, Columns, Typed, gather, is_null, numbers, to_pandas
from asknown._time.duration import DAY
from asknown._time.times import Array


def features(columns: Columns, rows: Array, index: pd.Index) -> pd.DataFrame:
    """Numbers and booleans as floats, and durations as days."""
    return pd.DataFrame(
        {name: _feature(column, rows) for name, column in columns.items()}, index[rows], copy=False
    )


def outcome(name: str, column: Typed, rows: Array, index: pd.Index) -> pd.Series:
    """At rows where it is not null, so it needs no nullable type."""
    values = to_pandas(gather(column.values, rows), column.type)
    dtype = {"boolean": np.bool_, "integer": np.int64}.get(column.type)
    return pd.Series(values if dtype is None else values.to_numpy(dtype), index[rows], name=name)


def xy(columns: Columns, name: str, label: Typed, index: pd.Index) -> tuple[pd.DataFrame, pd.Series]:
    rows = np.flatnonzero(~is_null(label.values))
    return features(columns, rows, index), outcome(name, label, rows, index)


def _feature(column: Typed, rows: Array) -> Any:
    values = gather(column.values, rows)
    if column.type == "duration":
        return numbers(values) / DAY
    return numbers(values) if column.type in NUMERIC else to_pandas(values, column.type)
