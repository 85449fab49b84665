"""A column of the caller's table, and what counts as equal to it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from asknown._query.values import NUMERIC, Values, is_null, numbers
from asknown._storage.arrays import whole
from asknown._time.duration import DAY
from asknown._time.times import Array
from asknown.errors import InputError

# What another order of summation, or a trip through text, can do to a float.
_NOISE = 1e-10
_TRUTHS = {"true": "1", "false": "0"}


@dataclass(frozen=True)
class Claims:
    values: Values
    absolute: float = 0.0
    relative: float = 0.0

    @classmethod
    def of(cls, column: pd.Series, kind: str, tolerance: float) -> Claims:
        """The column as the kernel would hold a term of this type."""
        try:
            values = _converted(column, kind)
        except (ValueError, TypeError, pa.ArrowException) as error:
            raise InputError(
                f"Column {column.name!r} cannot be read as {kind}, which its expression gives: {error}. "
                "Convert the column, or name the expression that made it."
            ) from None
        if kind != "float":
            return cls(values, tolerance if kind == "integer" else 0.0)
        sample = np.abs(values[:: len(values) // 1000 + 1])
        sample = sample[np.isfinite(sample) & (sample > 0)]
        # A difference of near equals carries the noise of its operands, so the column's scale is a floor.
        floor = _NOISE * float(np.median(sample)) if len(sample) else 0.0
        is_single = str(column.dtype).lower() in ("float32", "float[pyarrow]")
        return cls(values, tolerance + floor, float(np.finfo(np.float32).eps) if is_single else _NOISE)

    def __len__(self) -> int:
        return len(self.values)

    def take(self, index: Array) -> Claims:
        return replace(self, values=self.values.take(index))

    def equal(self, others: Values) -> Array:
        """Null equals null."""
        if isinstance(self.values, np.ndarray):
            others = numbers(others)
            same = np.abs(self.values - others) <= self.absolute + self.relative * np.abs(others)
        else:
            same = pc.equal(self.values, others).fill_null(False).to_numpy(zero_copy_only=False)
        return same | (is_null(self.values) & is_null(others))


def _converted(column: pd.Series, kind: str) -> Values:
    """Any of these may arrive as text, from a CSV file."""
    if kind == "text":
        return whole(pa.array(column, from_pandas=True).cast(pa.string()))
    is_number = pd.api.types.is_numeric_dtype(column)
    if kind in NUMERIC:
        if not is_number:
            column = column.astype("string").str.strip().str.lower().replace({**_TRUTHS, "": None})
        return column.astype("float64" if column.dtype == np.float64 else "Float64").to_numpy(
            float, na_value=np.nan
        )
    if kind == "duration":
        spans = pd.to_timedelta(column, unit="D" if is_number else None)  # as `xy` gives them
    else:
        spans = pd.to_datetime(column, utc=True, format="ISO8601") - pd.Timestamp(0, tz="UTC").as_unit("us")
    micros = numbers(pa.array(spans.dt.round("us").dt.as_unit("us"), from_pandas=True))
    return micros / DAY if kind == "date" else micros
