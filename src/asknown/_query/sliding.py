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
_STRIDE = 16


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


def skips_nulls(wanted: Collection[str]) -> bool:
    """Unless more is wanted, the sum and std of a window that holds a null are just null."""
    return bool(set(wanted) - {"sum", "std"})


def sliding(laid: Laid, length: int, wanted: Collection[str]) -> Statistics:
    first = laid.ends(np.cumsum(laid.counts) - laid.counts + 1 - length)
    missing = np.flatnonzero(skips_nulls(wanted) and np.isnan(laid.values))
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
        head, tail = _sides(laid, length, wanted, masked=bool(len(missing)))
        if "sum" in wanted:
            found["sum"] = tail.sums[0] + head.sums[0]
        if "std" in wanted:
            in_head = head.taken.astype(np.float64)
            if len(missing):
                in_head -= missed[length:].take(first) - missed.take(first + length - head.taken)
            found["std"] = _deviation(head, tail, in_head, found["count"])
    return found


def _extreme(extreme: np.ufunc, values: Array, first: Array, length: int) -> Array:
    """Doubles the span that each value stands for, until two spans cover a window."""
    span = 1
    while 2 * span < length:
        values, span = extreme(values[:-span], values[span:]), 2 * span
    return extreme(values.take(first), values[length - span :].take(first))


class _Side(NamedTuple):
    """For each window, its part in one block."""

    taken: Array
    sums: list[Array]
    """Of the values if they are wanted, and then of their deviations from the pivot and the squares of those."""
    pivot: Array
    """A value in the window. Measuring from it keeps large levels from swamping small changes."""


def _sides(laid: Laid, length: int, wanted: Collection[str], *, masked: bool) -> tuple[_Side, _Side]:
    """Blocks start at multiples of the length, so a window is one block's head and the tail of the one before."""
    before = laid.low % length
    sizes = (before + laid.counts + length - 1) // length * length
    starts = np.cumsum(sizes) - sizes + before
    flat = np.zeros(sizes.sum())  # no window reaches the padding
    flat[ranges(starts, laid.counts)] = laid.values
    stride, count = min(length, _STRIDE), len(flat) // length
    spare = -length % stride
    blocks = np.zeros((spare + length + spare, count))  # a column each, so that all are added at once
    blocks[spare : spare + length] = flat.reshape(count, length).T
    if masked:
        kept = np.isnan(blocks).astype(np.int64) - 1  # a mask of bits is faster than a branch
        np.bitwise_and(blocks.view(np.int64), kept, out=blocks.view(np.int64))

    def side(way: int, block: Array, taken: Array) -> _Side:
        def by_step(array: Array) -> Array:
            return array[::way][spare:].reshape(-1, stride, count).swapaxes(0, 1)

        values, pivot = by_step(blocks), blocks[::way][spare].copy()
        terms = np.empty((stride, ("sum" in wanted) + 2 * ("std" in wanted), *values.shape[1:]))
        if "sum" in wanted:
            terms[:, 0] = values
        if "std" in wanted:
            if masked:
                late = np.flatnonzero(kept[::way][spare] == 0)
                pivot[late] = blocks[::way][spare + kept[::way][spare:, late].argmin(axis=0), late]
            bits = np.subtract(values, pivot, out=terms[:, -2]).view(np.int64)
            if masked:
                bits &= by_step(kept)
            for step in terms:
                np.square(step[-2], out=step[-1])
        return _Side(taken, _leading_sums(terms, block, taken), pivot.take(block))

    ends = laid.ends(starts)
    block = ends // length
    in_head = ends - block * length + 1
    return side(1, block, in_head), side(-1, block - 1, length - in_head)


def _leading_sums(terms: Array, block: Array, taken: Array) -> list[Array]:
    """The sum of a block's first `taken` terms. They lie by step within a stride, kind, stride and block.

    A running sum waits for each addition in turn, so it is run only over the strides' totals.
    """
    steps, kinds, strides, blocks = terms.shape
    for before, after in pairwise(terms):
        after += before
    earlier = np.zeros((kinds, strides, blocks))
    np.cumsum(terms[-1, :, :-1], axis=1, out=earlier[:, 1:])
    stride = (taken - 1) // steps
    outer, size = stride * blocks + block, strides * blocks
    inner = (taken - 1 - stride * steps) * (kinds * size) + outer
    sums, none = [], np.flatnonzero(taken == 0)
    for kind in range(kinds):
        total = terms.ravel()[kind * size :].take(inner, mode="clip")
        total += earlier[kind].take(outer, mode="clip")
        total[none] = 0
        sums.append(total)
    return sums


def _deviation(head: _Side, tail: _Side, in_head: Array, count: Array) -> Array:
    """Joins the two sides' squared deviations from their own means."""
    in_tail = count - in_head
    head_mean, tail_mean = head.sums[-2] / np.maximum(in_head, 1), tail.sums[-2] / np.maximum(in_tail, 1)
    weight = in_head * in_tail / count
    squares = ((head.pivot - tail.pivot) + (head_mean - tail_mean)) ** 2 * weight
    squares[~(weight > 0)] = 0
    squares += head.sums[-1] - head.sums[-2] * head_mean
    squares += tail.sums[-1] - tail.sums[-2] * tail_mean
    return np.sqrt(np.maximum(squares, 0) / (count - 1))
