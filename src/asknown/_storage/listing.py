"""Lists rows of integers in order, and says where in that list each row is."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from asknown._storage.arrays import numbered, starts
from asknown._storage.budget import in_chunks
from asknown._storage.sorting import sorted_with_order
from asknown._time.times import Array

# Where more of the rows than this are distinct, merging the rest costs more than it saves.
_MOST_DISTINCT = 0.8
# Listing every combination of the columns' values needs no sort, which pays for this many unused ones a row.
_MOST_UNUSED = 0.25
_SAMPLE = 2**12
_TICKED_AT_ONCE = 2**16


class Listing(NamedTuple):
    columns: list[Array]
    places: Array


def listing(columns: Sequence[Array], length: int) -> Listing:
    """The list may hold repeats, and combinations of values that no row has."""
    return (length > _SAMPLE and _combinations(columns, length)) or _sorted(columns, length)


def _sorted(columns: Sequence[Array], length: int) -> Listing:
    ordered, order = sorted_with_order(columns, length)
    opens, places = starts(ordered, length), np.empty(length, np.min_scalar_type(length))
    numbers = numbered(opens) if np.count_nonzero(opens) <= _MOST_DISTINCT * length else None

    def scatter(part: slice) -> None:
        own = np.arange(part.start, part.stop) if numbers is None else numbers[part]
        places[order[part]] = own.astype(places.dtype)

    in_chunks(scatter, length)
    return Listing(ordered if numbers is None else [column.compress(opens) for column in ordered], places)


def _combinations(columns: Sequence[Array], length: int) -> Listing | None:
    most = length * (1 + _MOST_UNUSED)
    samples = [np.unique(column[:: length // _SAMPLE + 1]) for column in columns]
    if math.prod(map(len, samples)) > most:
        return None
    held = [_values(column, sample, most) for column, sample in zip(columns, samples, strict=True)]
    if not 0 < (size := math.prod(map(len, held))) <= most:
        return None
    strides = [math.prod(map(len, held[number + 1 :])) for number in range(len(held))]
    places = np.zeros(length, np.min_scalar_type(size))
    tables = [np.empty(int(values[-1]) - int(values[0]) + 1, places.dtype) for values in held]
    for values, table, stride in zip(held, tables, strides, strict=True):
        table[_above(values[0], values)] = np.arange(len(values)) * stride

    def place(part: slice) -> None:
        for column, values, table in zip(columns, held, tables, strict=True):
            places[part] += table.take(_above(values[0], column[part]))

    in_chunks(place, length)
    leading = min(size, _SAMPLE)
    used = np.count_nonzero(np.bincount(places.compress(places < leading))) / leading
    if size * (1 - used) > _MOST_UNUSED * length:
        return None
    runs = [values.repeat(stride) for values, stride in zip(held, strides, strict=True)]
    return Listing([np.tile(run, size // len(run)) for run in runs], places)


def _values(column: Array, sample: Array, widest: float) -> Array:
    """In order; none if they lie too far apart to be ticked off."""
    low, high = int(column.min()), int(column.max())
    if high - low + 1 == len(sample):
        return sample
    if high - low > widest:
        return sample[:0]
    held = np.zeros(high - low + 1, bool)
    for start in range(0, len(column), _TICKED_AT_ONCE):
        held[_above(low, column[start : start + _TICKED_AT_ONCE])] = True
    return (np.flatnonzero(held) + low).astype(column.dtype)


def _above(low: int, values: Array) -> Array:
    return np.subtract(values, low, dtype=np.int64)
