"""Lists rows of integers in order, and says where in that list each row is."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from asknown._storage.arrays import gathered, group_ids, starts
from asknown._storage.budget import in_chunks
from asknown._storage.sorting import sorted_with_order
from asknown._time.times import Array

# Where more of the rows than this are distinct, merging the rest costs more than it saves.
_MOST_DISTINCT = 0.8
# With up to this many possible rows for each that is given, ticking them off is faster than sorting.
_MOST_POSSIBLE = 2
_SAMPLE = 2**12
_TICKED_AT_ONCE = 2**16


class Factors(NamedTuple):
    columns: list[Array]
    places: Array


def factorise(columns: Sequence[Array], length: int) -> Factors:
    """Where few rows repeat, the list may keep them."""
    held = _few_values(columns, length) if length > _SAMPLE else None
    return _sorted(columns, length) if held is None else _ticked_off(columns, held, length)


def _sorted(columns: Sequence[Array], length: int) -> Factors:
    ordered, order = sorted_with_order(columns, length)
    opens, places = starts(ordered, length), np.empty(length, np.min_scalar_type(length))
    numbers = group_ids(opens) if np.count_nonzero(opens) <= _MOST_DISTINCT * length else None

    def scatter(part: slice) -> None:
        own = np.arange(part.start, part.stop) if numbers is None else numbers[part]
        places[order[part]] = own.astype(places.dtype)

    in_chunks(scatter, length)
    return Factors(ordered if numbers is None else [column.compress(opens) for column in ordered], places)


def _few_values(columns: Sequence[Array], length: int) -> list[Array] | None:
    """Each column's values in order, unless they combine in too many ways or lie too far apart."""
    most = _MOST_POSSIBLE * length
    held = [np.unique(column[:: length // _SAMPLE + 1]) for column in columns]
    for number, column in enumerate(columns):
        if math.prod(map(len, held)) > most:
            return None
        low, high = int(column.min()), int(column.max())
        if high - low >= most:
            return None
        if high - low >= len(held[number]):
            held[number] = (np.flatnonzero(_ticks(column, low, high)) + low).astype(column.dtype)
    return held if math.prod(map(len, held)) <= most else None


def _ticked_off(columns: Sequence[Array], held: Sequence[Array], length: int) -> Factors:
    size = math.prod(map(len, held))
    strides = [math.prod(map(len, held[number + 1 :])) for number in range(len(held))]
    places = np.zeros(length, np.min_scalar_type(size))
    tables = [np.empty(int(values[-1]) - int(values[0]) + 1, places.dtype) for values in held]
    for values, table, stride in zip(held, tables, strides, strict=True):
        table[_above(values[0], values)] = np.arange(len(values)) * stride

    def place(part: slice) -> None:
        for column, values, table in zip(columns, held, tables, strict=True):
            places[part] += table.take(_above(values[0], column[part]))

    in_chunks(place, length)
    runs = [values.repeat(stride) for values, stride in zip(held, strides, strict=True)]
    possible = [np.tile(run, size // len(run)) for run in runs]
    if len(used := np.flatnonzero(_ticks(places, 0, size - 1))) == size:
        return Factors(possible, places)
    numbers = np.empty(size, places.dtype)
    numbers[used] = np.arange(len(used), dtype=places.dtype)
    return Factors([column.take(used) for column in possible], gathered(numbers, places))


def _ticks(values: Array, low: int, high: int) -> Array:
    """Which of the numbers from `low` to `high` occur."""
    occurs = np.zeros(high - low + 1, bool)
    for start in range(0, len(values), _TICKED_AT_ONCE):
        occurs[_above(low, values[start : start + _TICKED_AT_ONCE])] = True
    return occurs


def _above(low: int, values: Array) -> Array:
    return np.subtract(values, low, dtype=np.int64)
