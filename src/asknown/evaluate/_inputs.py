"""Outcomes, probabilities and options, checked."""

import math
import numbers
from typing import Any

import numpy as np
import pandas as pd

from asknown._time.times import Array
from asknown.errors import InputError


def floats(values: Any, what: str) -> Array:
    """With NaN for null, and no dimension for one number."""
    try:
        if (dimensions := np.ndim(values)) > 1:
            raise ValueError(f"it has {dimensions} dimensions")
        column = pd.Series(values if dimensions else [values]).astype("Float64")
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{what} is not a column of numbers: {error}. Give one, such as predict_proba(X)[:, 1]."
        ) from None
    return column.to_numpy(float, na_value=np.nan).reshape(np.shape(values))


def probabilities(p: Any, what: str = "p") -> Array:
    values = floats(p, what)
    if len(wrong := values[(values < 0) | (values > 1)]):
        raise InputError(f"{what} holds {wrong[0]:g}, and a probability lies from 0 to 1. Use predict_proba.")
    return values


def outcomes(y: Any) -> Array:
    values = floats(y, "y")
    if len(wrong := values[np.abs(values * (values - 1)) > 0]):
        raise InputError(
            f"y holds {wrong[0]:g}, and an outcome is true or false, or 1 or 0. Compare it first."
        )
    return values


def require_aligned(**columns: Any) -> None:
    """Rows are paired by position, so a differing index means that they would be paired wrongly."""
    given = {name: column for name, column in columns.items() if column is not None}
    shapes = {name: np.shape(column) for name, column in given.items()}
    if len(set(shapes.values())) > 1 or () in shapes.values():
        raise InputError(
            f"The shapes are {shapes}, and each row needs one of each. Give columns of one length."
        )
    indexed = {name: column.index for name, column in given.items() if isinstance(column, pd.Series)}
    if not all(index.equals(next(iter(indexed.values()))) for index in indexed.values()):
        raise InputError(f"{' and '.join(indexed)} have different indexes. Align them, or pass .to_numpy().")


def positive(value: Any, what: str) -> float:
    if not isinstance(value, numbers.Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{what}={value!r:.80} is out of range. Give a number above 0.")
    return float(value)


def count(value: Any, what: str, most: int = 1_000_000) -> int:
    if not isinstance(value, numbers.Integral) or not 1 <= int(value) <= most:
        raise InputError(f"{what}={value!r:.80} is out of range. Give a whole number from 1 to {most:,}.")
    return int(value)
