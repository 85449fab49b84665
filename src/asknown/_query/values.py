"""A column of answers.

Numbers and booleans are floats, with NaN for null. What a float cannot hold (text, times, integers
past 2**53) stays an Arrow array.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pandas.api.internals import create_dataframe_from_blocks

from asknown._storage import layout
from asknown._storage.arrays import group_ids
from asknown._storage.budget import pooled
from asknown._storage.columns import whole
from asknown._time.duration import DAY
from asknown._time.times import Array

type Values = "Array | pa.Array"
type Placing = Callable[[Values], Values]
"""Takes answers from the order in which they were found to that of the rows that asked."""

type Mask = NDArray[np.bool_]
type Index = NDArray[np.int64]
"""Places in another array, such as rows, cells or entities."""
type PeriodNumbers = NDArray[np.int64]
"""Periods as their calendar numbers them."""
type ReleaseTimes = NDArray[np.signedinteger]
"""Times on a dataset's clock: days or microseconds."""

NUMERIC = ("float", "integer", "boolean")
ARROW_TYPES = {**layout.ARROW_TYPES, "duration": pa.duration("us")}
LARGEST_EXACT = 2**53
_PYTHON_TYPES = {"float": float, "integer": int, "boolean": bool}
_NAT = np.iinfo(np.int64).min
_ONE_TIME = pd.array(np.zeros(1, "M8[us]"))
_MOST_BLOCKS = 80  # past 100 separate arrays, pandas warns at each column that the user adds


class Typed(NamedTuple):
    values: Values
    type: str
    """A value type, `duration`, or `key` for integers that are never null. In NumPy, times count
    days or microseconds."""


Columns = dict[str, Typed]


@dataclass(eq=False)
class Runs:
    """Consecutive rows that share an answer form a run."""

    starts: Array
    """Which rows start one."""

    @cached_property
    def ids(self) -> Index:
        """Which run each row is in."""
        return group_ids(self.starts)


class RunLength(NamedTuple):
    """A run-length encoded column: each run's value is kept once, until it reaches its final place."""

    values: Values
    runs: Runs | None = None
    """It is None if each row has its own value."""

    def decoded(self) -> Values:
        return self.values if self.runs is None else self.values.take(self.runs.ids)


class Assembly:
    """A column that is filled in a block at a time."""

    def __init__(self, length: int, numbers: Array | None = None) -> None:
        """If the column turns out to hold numbers, they are written to `numbers`, if that is given."""
        self._length, self._given = length, numbers
        self._others: list[tuple[slice | Array, Values]] = []

    def take(self, rows: slice | Array, values: Values, index: Index) -> None:
        """Gives these rows the values at `index`, which is not negative."""
        if isinstance(values, np.ndarray) and isinstance(rows, slice):
            values.astype(float, copy=False).take(index, out=self._numbers[rows], mode="clip")
        else:
            self.put(rows, values.take(index))

    def put(self, rows: slice | Array, values: Values) -> None:
        """Gives these rows these values."""
        if isinstance(values, np.ndarray):
            self._numbers[rows] = values
        else:
            self._others.append((rows, values))

    def whole(self) -> Values:
        """The column, once every row has its value. It is read-only if it lies in the array that was given."""
        if not self._others:
            self._numbers.flags.writeable = self._given is None
            return self._numbers
        rows = np.concatenate([np.arange(self._length)[rows] for rows, _ in self._others])
        return pa.concat_arrays([values for _, values in self._others]).take(np.argsort(rows))

    @cached_property
    def _numbers(self) -> Array:
        return pooled(self._length, np.dtype(float)) if self._given is None else self._given[: self._length]


def aligned(*columns: Values) -> tuple[Values, ...]:
    """Cuts columns over held stretches to one length. They line up at their ends, as lags drop their starts."""
    length = min(map(len, columns))
    return tuple(column[len(column) - length :] if len(column) > length else column for column in columns)


def time_type(dating: str) -> str:
    return "date" if dating == "day" else "timestamp"


def numbers(values: Values) -> Array:
    if isinstance(values, np.ndarray):
        return values
    if pa.types.is_boolean(values.type):  # Arrow's own cast takes several times as long.
        return blank(values.fill_null(False).to_numpy(zero_copy_only=False).astype(float), is_null(values))
    if pa.types.is_temporal(values.type):
        values = values.view(pa.int32() if values.type.bit_width == 32 else pa.int64())
    return values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def is_null(values: Values) -> Mask:
    if isinstance(values, np.ndarray):
        return np.isnan(values)
    return values.is_null().to_numpy(zero_copy_only=False)


def blank(values: Values, where: Mask) -> Values:
    """The values, with a null wherever `where` is true."""
    if not where.any():
        return values
    values, where = aligned(values, where)
    return (
        np.where(where, np.nan, values) if isinstance(values, np.ndarray) else pc.if_else(where, None, values)
    )


def picked(values: Values, places: Index) -> Values:
    """Takes the values at these places. The places are floats, so that they can be null."""
    missing = np.isnan(places)
    index = np.where(missing, -1, places).astype(np.int64)
    if isinstance(values, np.ndarray):
        return np.append(values, np.nan).take(index)
    return values.take(pa.array(index, mask=missing))


def defined(result: Array) -> Array:
    """The result, with a null wherever it overflowed or divided by zero."""
    return blank(result, np.isinf(result))


def concatenate(parts: Sequence[Values], kind: str) -> Values:
    if len(parts) == 1:
        return parts[0]
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(parts)
    return whole(pa.chunked_array([to_arrow(part, kind) for part in parts]))


def to_arrow(values: Values, kind: str) -> pa.Array:
    if not isinstance(values, np.ndarray):
        return values
    if values.dtype.kind == "i":
        return pa.array(values, ARROW_TYPES.get(kind))
    missing = np.isnan(values)
    if kind != "float":
        dtype = {"boolean": np.bool_, "date": np.int32}.get(kind, np.int64)
        with np.errstate(invalid="ignore"):
            values = values.astype(dtype)
    return pa.array(values, ARROW_TYPES[kind], mask=missing if missing.any() else None)


def to_pandas(values: Values, kind: str, placed: Placing = lambda values: values) -> Any:
    """Converts a column for pandas. Its dtype follows from the type alone, never from whether it holds a null."""
    if kind == "text":
        return to_arrow(placed(values), kind).to_pandas().array
    if kind in ("float", "key"):
        return placed(values)
    if kind == "boolean":
        return pd.arrays.BooleanArray(placed(values == 1), placed(is_null(values)))
    if kind == "date" and isinstance(values, np.ndarray) and values.dtype.kind == "i":
        # pandas' check of a new array would cost a tenth of a small read.
        dates = _ONE_TIME.repeat(len(days := placed(values)))
        np.multiply(days.astype(np.int64), DAY, out=dates.view(np.int64))
        return dates
    missing = is_null(values)
    if isinstance(values, np.ndarray):
        with np.errstate(invalid="ignore"):
            whole_numbers = values.astype(np.int64)
    else:
        whole_numbers = (
            values.view(pa.int32() if kind == "date" else pa.int64()).fill_null(0).to_numpy().astype(np.int64)
        )
    if kind == "integer":
        return pd.arrays.IntegerArray(placed(whole_numbers), placed(missing))
    if kind == "date":
        whole_numbers *= DAY
    np.putmask(whole_numbers, missing, _NAT)
    times = placed(whole_numbers).view("m8[us]" if kind == "duration" else "M8[us]")
    return pd.array(times).tz_localize("UTC") if kind == "timestamp" else times


def to_python(values: Values, kind: str) -> Any:
    """Returns the first value as a plain Python one, or None if it is null."""
    if kind not in NUMERIC or not isinstance(values, np.ndarray):
        return to_arrow(values, kind)[0].as_py()
    value = values.item(0)
    return None if value != value else _PYTHON_TYPES[kind](value)


def to_frame(columns: Mapping[str, Typed], index: pd.Index | None = None) -> pd.DataFrame:
    return frame_of({name: to_pandas(*column) for name, column in columns.items()}, index)


def frame_of(arrays: Mapping[str, Any], index: pd.Index | None = None) -> pd.DataFrame:
    """Makes a frame that owns these arrays. Where they are many, the floats are copied into one block."""
    floats = {
        name: array
        for name, array in (arrays.items() if len(arrays) > _MOST_BLOCKS else ())
        if isinstance(array, np.ndarray) and array.dtype == float
    }
    if not floats:
        return frame_around(np.empty((len(next(iter(arrays.values()), ())), 0)), arrays, list(arrays), index)
    others = {name: array for name, array in arrays.items() if name not in floats}
    return frame_around(np.array(list(floats.values())).T, others, list(arrays), index)


def frame_around(
    matrix: Array, arrays: Mapping[str, Any], order: Sequence[str], index: pd.Index | None = None
) -> pd.DataFrame:
    """Makes a frame with these columns in order. Those that are not among the arrays are the matrix's, in turn.

    It avoids pandas' constructor where it can, since that one's checks cost more than a small read.
    """
    if index is None:
        index = pd.RangeIndex.from_range(range(len(matrix)))
    places = [place for place, name in enumerate(order) if name not in arrays]
    if not order or len(arrays) > _MOST_BLOCKS:
        columns = {order[place]: column for place, column in zip(places, matrix.T, strict=True)} | {**arrays}
        return pd.DataFrame({name: columns[name] for name in order}, index, copy=len(order) > _MOST_BLOCKS)
    blocks = [_block(arrays[name], place) for place, name in enumerate(order) if name in arrays]
    blocks += [(matrix.T, np.array(places))] if places else []
    return create_dataframe_from_blocks(blocks, index=index, columns=_header(tuple(order)).view())


def _block(array: Any, place: int) -> tuple[Any, Array]:
    return array[None] if isinstance(array, np.ndarray) else array, np.array([place])


@lru_cache(64)
def _header(names: tuple[str, ...]) -> pd.Index:
    return pd.Index(names)


def to_table(columns: Mapping[str, Typed]) -> pa.Table:
    return pa.table({name: to_arrow(*column) for name, column in columns.items()})
