"""A column of the caller's table, and what counts as equal to it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from asknown._query.values import LARGEST_EXACT, NUMERIC, Values, is_null, numbers
from asknown._storage.columns import whole
from asknown._time.duration import DAY
from asknown._time.times import Array
from asknown.errors import InputError

NOISE = 1e-10
"""What another order of summation, or a trip through text, can do to a float."""
_TRUTHS = {"true": "1", "false": "0"}


@dataclass(frozen=True)
class Claims:
    values: Values
    absolute: float | Array = 0.0
    """For all the cells, or for each."""
    relative: float = 0.0

    @classmethod
    def of(cls, column: pd.Series, kind: str, tolerance: float, entities: Callable[[], Array]) -> Claims:
        """The column as the kernel would hold a term of this type. `entities` numbers each row's entity."""
        try:
            values = _converted(column, kind, is_exact=not tolerance)
        except (ValueError, TypeError, pa.ArrowException) as error:
            raise InputError(
                f"Column {column.name!r} cannot be read as {kind}, which its expression gives: {error}. "
                "Convert the column, or name the expression that made it."
            ) from None
        if kind != "float":
            return cls(values, tolerance if kind == "integer" else 0.0)
        is_single = str(column.dtype).lower() in ("float32", "float[pyarrow]")
        relative = float(np.finfo(np.float32).eps) if is_single else NOISE
        return cls(values, tolerance + NOISE * _scale(np.abs(values), entities), relative)

    def take(self, index: Array) -> Claims:
        absolute = self.absolute.take(index) if isinstance(self.absolute, np.ndarray) else self.absolute
        return Claims(self.values.take(index), absolute, self.relative)

    def equal(self, others: Values) -> Array:
        """Null equals null."""
        if isinstance(self.values, np.ndarray):
            others = numbers(others)
            with np.errstate(invalid="ignore"):  # an infinity gives NaN
                excess = np.abs(self.values - others) - self.relative * np.abs(others)
            same = (excess <= self.absolute) | (self.values == others)
        else:
            if isinstance(others, np.ndarray):
                others = pa.array(others, from_pandas=True).cast(self.values.type, safe=False)
            same = pc.equal(self.values, others).fill_null(False).to_numpy(zero_copy_only=False)
        return same | (is_null(self.values) & is_null(others))


def _scale(sizes: Array, entities: Callable[[], Array]) -> Array | float:
    """A difference of near equals carries the noise of its operands, for which the column's usual size stands.

    Where some cells are far smaller each entity has its own, or its revisions would pass for others' noise.
    """
    sample = sizes[:: len(sizes) // 1000 + 1]
    sample = sample[np.isfinite(sample) & (sample > 0)]
    usual = float(np.median(sample)) if len(sample) else 0.0
    if usual <= 1 or not (sizes < usual / 1000).any():
        return usual
    entity = entities()
    mean = np.bincount(entity, np.where(np.isfinite(sizes), sizes, 0)) / np.bincount(entity)
    return np.clip(mean, 1, usual).take(entity)


def _converted(column: pd.Series, kind: str, *, is_exact: bool) -> Values:
    """Any of these may arrive as text, from a CSV file."""
    if kind == "text":
        return whole(pa.array(column, from_pandas=True).cast(pa.string()))
    is_number = pd.api.types.is_numeric_dtype(column)
    if kind == "integer" and is_exact and column.dtype.kind == "i" and (column.abs() > LARGEST_EXACT).any():
        return whole(pa.array(column))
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
