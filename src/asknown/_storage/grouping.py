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

# Listing every combination of the columns' values needs no sort. It may give this many rows for each given.
_MOST_COMBINATIONS = 1
# Where more of the rows than this are distinct, merging the rest costs more than it saves.
_MOST_DISTINCT = 0.8
_SAMPLE, _WIDEST = 2**12, 16


class Listed(NamedTuple):
    columns: list[Array]
    places: Array


def listed(columns: Sequence[Array], length: int) -> Listed:
    """The list may hold repeats, and combinations of values that no row has."""
    most = _MOST_COMBINATIONS * length
    samples = [np.unique(column[:: length // _SAMPLE + 1]) for column in columns]
    if length > _SAMPLE and math.prod(map(len, samples)) <= most:
        held = list(map(_held, columns, samples))
        if 0 < math.prod(map(len, held)) <= most:
            return _combinations(columns, held, length)
    return _sorted(columns, length)


def _held(column: Array, sample: Array) -> Array:
    """The column's values; none if they lie too far apart to be ticked off."""
    low, high = int(column.min()), int(column.max())
    if high - low + 1 == len(sample):
        return sample
    if high - low > _WIDEST * len(column):
        return sample[:0]
    held = np.zeros(high - low + 1, bool)
    for start in range(0, len(column), 2**16):
        held[np.subtract(column[start : start + 2**16], low, dtype=np.int64)] = True
    return (np.flatnonzero(held) + low).astype(column.dtype)


def _combinations(columns: Sequence[Array], held: Sequence[Array], length: int) -> Listed:
    size = stride = math.prod(map(len, held))
    places, tables, spelt = np.zeros(length, np.min_scalar_type(size)), [], []
    for values in held:
        stride //= len(values)
        tables.append(np.empty(int(values[-1]) - int(values[0]) + 1, places.dtype))
        tables[-1][np.subtract(values, values[0], dtype=np.int64)] = np.arange(len(values)) * stride
        spelt.append(np.tile(values.repeat(stride), size // stride // len(values)))

    def place(part: slice) -> None:
        for column, values, table in zip(columns, held, tables, strict=True):
            places[part] += table.take(np.subtract(column[part], values[0], dtype=np.int64))

    in_chunks(place, length)
    return Listed(spelt, places)


def _sorted(columns: Sequence[Array], length: int) -> Listed:
    ordered, order = sorted_with_order(columns, length)
    opens, places = starts(ordered, length), np.empty(length, np.min_scalar_type(length))
    numbers = numbered(opens) if np.count_nonzero(opens) <= _MOST_DISTINCT * length else None

    def scatter(part: slice) -> None:
        places[order[part]] = (
            np.arange(part.start, part.stop, dtype=places.dtype) if numbers is None else numbers[part]
        )

    in_chunks(scatter, length)
    return Listed(ordered if numbers is None else [column.compress(opens) for column in ordered], places)
