"""Statistics of overlapping windows over values in a row, at a cost that hardly grows with their length."""

from __future__ import annotations

from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from asknown._storage.arrays import ranges
from asknown._time.times import Array

Statistics = dict[str, Array]

EXTREMES = {"min": np.fmin, "max": np.fmax}
_MANY_BLOCKS = 4096


class Laid(NamedTuple):
    """Runs of consecutively numbered values, end to end."""

    values: Array
    low: Array
    counts: Array
    """For each run, its first number and how many values it has."""
    last: Array
    """For each window, the number at which it ends."""
    windows: Array
    """How many of the windows are each run's."""

    def ends(self, starts: Array) -> Array:
        """Where each window ends, if the runs start at these places."""
        return self.last + np.repeat(starts - self.low, self.windows)


def sliding(laid: Laid, length: int, wanted: Collection[str]) -> Statistics:
    first = laid.ends(np.cumsum(laid.counts) - laid.counts + 1 - length)
    missing = np.flatnonzero(np.isnan(laid.values))
    found = {"count": np.full(len(first), float(length))}
    if len(missing):
        missed = np.zeros(len(laid.values) + 1, np.int64)
        missed[missing + 1] = 1
        np.cumsum(missed, out=missed)
        found["count"] -= missed[length:].take(first) - missed.take(first)
    for name, extreme in EXTREMES.items():
        if name in wanted:
            found[name] = _extreme(extreme, laid.values, first, length)
    if "sum" in wanted or "std" in wanted:
        blocks = _Blocks(laid, length)
        if "sum" in wanted:
            found["sum"] = blocks.sums()
        if "std" in wanted:
            in_head = blocks.in_head.astype(np.float64)
            if len(missing):
                in_head -= missed[length:].take(first) - missed.take(first + length - blocks.in_head)
            found["std"] = np.sqrt(blocks.squares(in_head, found["count"]) / (found["count"] - 1))
    return found


def _extreme(extreme: np.ufunc, values: Array, first: Array, length: int) -> Array:
    """Doubles the span that each value stands for, until two spans cover a window."""
    span = 1
    while 2 * span < length:
        values, span = extreme(values[:-span], values[span:]), 2 * span
    return extreme(values.take(first), values[length - span :].take(first))


class _Blocks:
    """Values in rows that start at multiples of the windows' length.

    A window is the head of the block in which it ends, and the tail of the block before. Each scan is
    of complex numbers, which makes two sums in the time of one.
    """

    def __init__(self, laid: Laid, length: int) -> None:
        before = laid.low % length
        sizes = (before + laid.counts + length - 1) // length * length
        starts = np.cumsum(sizes) - sizes + before
        flat = np.zeros(sizes.sum())  # no window reaches the padding
        flat[ranges(starts, laid.counts)] = laid.values
        self.values, self.head = flat.reshape(-1, length), laid.ends(starts)
        self.block = self.head // length
        self.in_head = self.head - self.block * length + 1
        self.tail = self.block * length - self.in_head - 1
        """Counted in blocks that are turned round."""
        self.no_tail = np.flatnonzero(self.in_head == length)
        missing = np.isnan(self.values)
        self.missing = missing if missing.any() else None

    def sums(self) -> Array:
        both = np.empty(self.values.shape, np.complex128)
        both.real, both.imag = self.values, self.values[:, ::-1]
        if self.missing is not None:
            both.real[self.missing] = both.imag[self.missing[:, ::-1]] = 0
        sums = _scanned(both).view(np.float64)
        tail = sums.take(2 * self.tail + 1, mode="clip")
        tail[self.no_tail] = 0
        return tail + sums.take(2 * self.head)

    def squares(self, in_head: Array, count: Array) -> Array:
        """Of the deviations from each window's mean."""
        in_tail = count - in_head
        head = self._moments(1, self.block, self.head, in_head)
        tail = self._moments(-1, self.block - 1, self.tail, in_tail)
        tail.squares[self.no_tail] = 0
        weight = in_head * in_tail / count
        between = ((head.pivot - tail.pivot) + (head.mean - tail.mean)) ** 2 * weight
        between[~(weight > 0)] = 0
        return np.maximum(tail.squares + head.squares + between, 0)

    def _moments(self, way: int, block: Array, ends: Array, count: Array) -> _Moments:
        values, missing = self.values[:, ::way], None if self.missing is None else self.missing[:, ::way]
        pivot = values[np.arange(len(values)), 0 if missing is None else missing.argmin(axis=1)]
        deviations = values - pivot[:, None]
        if missing is not None:
            deviations[missing] = 0
        both = np.empty(values.shape, np.complex128)
        both.real, both.imag = deviations, np.square(deviations)
        sums = _scanned(both).take(ends, mode="clip")
        mean = sums.real / np.maximum(count, 1)
        return _Moments(pivot.take(block), mean, sums.imag - sums.real * mean)


class _Moments(NamedTuple):
    pivot: Array
    """A value in the window. Measuring from it keeps large levels from swamping small changes."""
    mean: Array
    """From the pivot."""
    squares: Array


def _scanned(blocks: Array) -> Array:
    """The running sums along each block, in place and end to end."""
    if len(blocks) < _MANY_BLOCKS:
        np.cumsum(blocks, axis=1, out=blocks)
    else:  # the same results, many blocks at a time
        for before, after in pairwise(blocks.T):
            after += before
    return blocks.ravel()
