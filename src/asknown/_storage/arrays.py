"""Arrays whose rows lie in consecutive groups."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from asknown._time.times import Array

_MANY_RUNS = 1000
_PIECE = 2**16


def starts(columns: Iterable[Array], length: int) -> Array:
    """Marks the rows that start a group: the first row, and each that differs from the row before it."""
    different = np.zeros(length, bool)
    different[:1] = True
    for number, column in enumerate(columns):
        if number:
            different[1:] |= column[1:] != column[:-1]
        else:
            np.not_equal(column[1:], column[:-1], out=different[1:])
    return different


def group_ids(is_start: Array) -> Array:
    """Gives each row the number of its group, from a mask of the rows that start one."""
    numbers = is_start.astype(np.int64)
    numbers[:1] = 0
    return np.cumsum(numbers)  # in place, it would keep other threads waiting


def group_ids_from_sizes(counts: Array) -> Array:
    """Gives each row the number of its group, from the sizes of the groups."""
    return np.repeat(np.arange(len(counts)), counts)


def gathered(values: Any, index: Array, out: Array | None = None) -> Any:
    """Takes from a NumPy array or an Arrow one, by an index that is not negative.

    NumPy is fastest when it may clip. It first widens the index, so it gets pieces that stay in the cache.
    """
    if not isinstance(values, np.ndarray):
        return values.take(index)
    out = np.empty(len(index), values.dtype) if out is None else out
    for start in range(0, len(index), _PIECE):
        values.take(index[start : start + _PIECE], out=out[start : start + _PIECE], mode="clip")
    return out


def successors(values: Array, first: Array, none: int) -> Array:
    """Gives each row the next value in its group, and the last row of a group the value `none`."""
    following = np.empty_like(values)
    following[:-1] = values[1:]
    following[np.flatnonzero(first) - 1] = none
    return following


def last_at_most(values: Array, low: Array, high: Array, limit: Array) -> Array:
    """For each sorted run `values[low:high]`, the last index whose value is at most `limit`, or low - 1."""
    found, last = low - 1, high - 1
    widths = last - found
    powers = int(widths.max(initial=0)).bit_length()
    if len(widths) > _MANY_RUNS and (usual := int(2 * widths.mean()).bit_length()) < powers - 1:
        # Only the few long runs take the long steps.
        long = np.flatnonzero(widths >= 1 << usual)
        found[long] = last_at_most(values, low[long], high[long], limit[long])
        powers = usual
    for power in reversed(range(powers)):
        probe = found + (1 << power)
        np.minimum(probe, last, out=probe)
        # A mask would branch, which takes twice as long.
        found += np.multiply(values.take(probe) <= limit, 1 << power, out=probe)
    return np.minimum(found, last, out=found)  # Where a run's last value passed, the steps went beyond it.


def ranges(first: Array, counts: Array) -> Array:
    """Lays the ranges `first[i] : first[i] + counts[i]` end to end."""
    numbers = np.repeat(first - (np.cumsum(counts) - counts), counts)
    numbers += np.arange(len(numbers))
    return numbers


def expand_ranges(first: Array, counts: Array) -> tuple[Array, Array]:
    """Gives the `ranges`, and for each of their elements the number of the range that it belongs to."""
    return ranges(first, counts), group_ids_from_sizes(counts)


def slices(sizes: Array, budget: int) -> Iterator[slice]:
    """Divides items into consecutive slices, in each of which the sizes add up to about `budget`."""
    edges = np.flatnonzero(starts([(np.cumsum(sizes) - sizes) // budget], len(sizes))).tolist()
    return map(slice, edges, [*edges[1:], len(sizes)], strict=False)


def never_falls(values: Array, offsets: Array) -> bool:
    """Says whether the values are sorted within every group `offsets[i]:offsets[i + 1]`."""
    falls = values[1:] < values[:-1]
    falls[offsets[(offsets > 0) & (offsets < len(values))] - 1] = False
    return not falls.any()


def running(extreme: np.ufunc, values: Array, offsets: Array) -> Array:
    """For each group `offsets[i]:offsets[i + 1]`, the maximum so far or the minimum from here to its end."""
    if never_falls(values, offsets):
        return values
    way, counts = slice(None, None, 1 if extreme is np.maximum else -1), np.diff(offsets)
    if values.dtype == np.int32:
        raised = np.repeat(np.arange(len(counts)) << 32, counts)
        raised += values
        return extreme.accumulate(raised[way])[way].astype(np.int32)  # drops the group's bits
    if values.dtype == np.int64:
        if (span := int(values.max()) - int(values.min()) + 1) * len(counts) >= 2**62:
            distinct, ranks = np.unique(values, return_inverse=True)  # floats would round them
            return distinct.take(running(extreme, ranks, offsets))
        floors = np.repeat(np.arange(len(counts)) * span, counts)
        return extreme.accumulate((floors + values)[way])[way] - floors
    pairs = np.empty(len(values), np.complex128)  # complex numbers compare by their real part first
    pairs.real, pairs.imag = group_ids_from_sizes(counts), values
    return extreme.accumulate(pairs[way]).imag[way].astype(values.dtype)
