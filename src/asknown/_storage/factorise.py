"""Factorises rows of integers: lists the distinct rows in order, and gives each row its place in that list."""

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
# With up to this many possible rows for each that is given, a lookup table is faster than sorting.
_MOST_POSSIBLE = 2
_SAMPLE = 2**12
_MARKED_AT_ONCE = 2**16


class Factors(NamedTuple):
    """The sorted rows as columns, and for each row that was given its index among them."""

    columns: list[Array]
    codes: Array


def factorise(columns: Sequence[Array], length: int) -> Factors:
    """Factorises these columns together. If few rows repeat, the repeats may stay in the list."""
    held = _few_values(columns, length) if length > _SAMPLE else None
    return _by_sorting(columns, length) if held is None else _by_lookup(columns, held, length)


def _by_sorting(columns: Sequence[Array], length: int) -> Factors:
    ordered, order = sorted_with_order(columns, length)
    is_start, codes = starts(ordered, length), np.empty(length, np.min_scalar_type(length))
    numbers = group_ids(is_start) if np.count_nonzero(is_start) <= _MOST_DISTINCT * length else None

    def scatter(part: slice) -> None:
        own = np.arange(part.start, part.stop) if numbers is None else numbers[part]
        codes[order[part]] = own.astype(codes.dtype)

    in_chunks(scatter, length)
    return Factors(ordered if numbers is None else [column.compress(is_start) for column in ordered], codes)


def _few_values(columns: Sequence[Array], length: int) -> list[Array] | None:
    """Gives each column's distinct values in order, or None if a lookup table of their combinations is too large."""
    most = _MOST_POSSIBLE * length
    held = [np.unique(column[:: length // _SAMPLE + 1]) for column in columns]
    for number, column in enumerate(columns):
        if math.prod(map(len, held)) > most:
            return None
        low, high = int(column.min()), int(column.max())
        if high - low >= most:
            return None
        if high - low >= len(held[number]):
            held[number] = (np.flatnonzero(_occurring(column, low, high)) + low).astype(column.dtype)
    return held if math.prod(map(len, held)) <= most else None


def _by_lookup(columns: Sequence[Array], held: Sequence[Array], length: int) -> Factors:
    """Numbers every possible combination of the `held` values, and then drops those that no row has."""
    size = math.prod(map(len, held))
    strides = [math.prod(map(len, held[number + 1 :])) for number in range(len(held))]
    codes = np.zeros(length, np.min_scalar_type(size))
    tables = [np.empty(int(values[-1]) - int(values[0]) + 1, codes.dtype) for values in held]
    for values, table, stride in zip(held, tables, strides, strict=True):
        table[_above(values[0], values)] = np.arange(len(values)) * stride

    def place(part: slice) -> None:
        for column, values, table in zip(columns, held, tables, strict=True):
            codes[part] += table.take(_above(values[0], column[part]))

    in_chunks(place, length)
    runs = [values.repeat(stride) for values, stride in zip(held, strides, strict=True)]
    possible = [np.tile(run, size // len(run)) for run in runs]
    if len(used := np.flatnonzero(_occurring(codes, 0, size - 1))) == size:
        return Factors(possible, codes)
    numbers = np.empty(size, codes.dtype)
    numbers[used] = np.arange(len(used), dtype=codes.dtype)
    return Factors([column.take(used) for column in possible], gathered(numbers, codes))


def _occurring(values: Array, low: int, high: int) -> Array:
    """Marks which of the numbers from `low` to `high` are among the values."""
    occurs = np.zeros(high - low + 1, bool)
    for start in range(0, len(values), _MARKED_AT_ONCE):
        occurs[_above(low, values[start : start + _MARKED_AT_ONCE])] = True
    return occurs


def _above(low: int, values: Array) -> Array:
    return np.subtract(values, low, dtype=np.int64)
