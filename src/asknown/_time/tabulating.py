"""Calendar arithmetic is slow, and long columns repeat few values, so it is done once for each."""

from collections.abc import Callable

import numpy as np

from asknown._time.times import Array

_MANY_VALUES = 1000


def tabulated(function: Callable[[Array], Array], values: Array) -> Array:
    if (table := table_of(values)) is None:
        return function(values)
    listed, places = table
    return function(listed).take(places, mode="clip")


def table_of(values: Array) -> tuple[Array, Array] | None:
    """A short list that holds the values, and their places, to be clipped to it. None if there is no such list."""
    if len(values) <= _MANY_VALUES:
        return None
    low, high = least, greatest = int(values.min()), int(values.max())
    if high - low >= len(values) // 2:  # the ends may be far stand-ins for "none"
        # Unsigned, each end wraps around, which leaves the gap to its neighbour as the least.
        low += int(np.subtract(values, least + 1, dtype=np.int64).view(np.uint64).min())
        high -= int(np.subtract(greatest - 1, values, dtype=np.int64).view(np.uint64).min())
        low, high = (low, high) if low < high else (least, least + 1)
        if high - low >= len(values) // 2:
            return None
    listed = np.arange(low, high + 1)
    listed[[0, -1]] = least, greatest
    return listed, np.subtract(values, low, dtype=np.int64)
