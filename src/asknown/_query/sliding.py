"""Statistics of overlapping windows over values in a row, at a cost that hardly grows with their length."""

from __future__ import annotations

from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from asknown._storage.arrays import numbered, starts
from asknown._time.times import Array

Statistics = dict[str, Array]

EXTREMES = {"min": np.fmin, "max": np.fmax}
_STRIDE = 16


class Laid(NamedTuple):
    """Runs of consecutively numbered values, end to end."""

    values: Array
    first: Array
    """For each window, where among the values it starts."""
    last: Array
    """For each window, the number at which it ends."""


def skips_nulls(wanted: Collection[str]) -> bool:
    """Unless more is wanted, the sum and std of a window that holds a null are just null."""
    return bool(set(wanted) - {"sum", "std"})


def sliding(laid: Laid, length: int, wanted: Collection[str]) -> Statistics:
    first = laid.first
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
    """Of the values, and then of their deviations from the pivot and the squares of those."""
    pivot: Array
    """A value in the window. Measuring from it keeps large levels from swamping small changes."""


def _sides(laid: Laid, length: int, wanted: Collection[str], *, masked: bool) -> tuple[_Side, _Side]:
    """Blocks start at multiples of the length, so a window is one block's head and the tail of the one before."""
    number = laid.last // length
    in_head = laid.last - number * length + 1
    joint = laid.first + length - in_head  # where the two blocks meet
    opens = starts([joint], len(joint))
    block, joints = numbered(opens), joint.compress(opens)
    steps = min(length, _STRIDE)
    width = length + -length % steps
    # A block may reach past its run, but no window does. Rows of an odd length share fewer cache lines.
    margin = np.zeros(width + 1)
    around = sliding_window_view(np.concatenate([margin, laid.values, margin]), width + 1)
    heads, tails = around[joints + width + 1][:, :width], around[joints][:, :0:-1]
    return (
        _side(heads.T.reshape(-1, steps, len(joints)), block, in_head, wanted, masked),
        _side(tails.T.reshape(-1, steps, len(joints)), block, length - in_head, wanted, masked),
    )


def _side(values: Array, block: Array, taken: Array, wanted: Collection[str], masked: bool) -> _Side:
    """Each window takes its block's leading values. They lie by stride, step within it, and block."""
    strides, steps, blocks = values.shape
    terms, pivot = np.empty((steps, 1 + 2 * ("std" in wanted), strides, blocks)), values[0, 0].copy()
    if masked and len(late := np.flatnonzero(np.isnan(pivot))):
        own = values[..., late].reshape(-1, len(late))
        pivot[late] = own[np.isnan(own).argmin(axis=0), np.arange(len(late))]
    pivots = np.tile(pivot, (strides, 1))
    for step, term in enumerate(terms):  # a step at a time stays in the processor's cache
        term[0] = values[:, step]
        if "std" in wanted:
            np.square(np.subtract(term[0], pivots, out=term[1]), out=term[2])
        if masked:
            bits = term.view(np.int64)
            bits &= np.isnan(term[0]).astype(np.int64) - 1  # a mask of bits is faster than a branch
        if step:
            term += terms[step - 1]
    return _Side(taken, _leading_sums(terms, block, taken), pivot.take(block))


def _leading_sums(terms: Array, block: Array, taken: Array) -> list[Array]:
    """The sum of a block's first `taken` terms, from their running sums within each stride.

    NumPy's own running sum waits for each addition in turn, and takes several times as long.
    """
    steps, kinds, strides, blocks = terms.shape
    earlier = np.zeros((strides, kinds, blocks))
    for (before, after), totals in zip(pairwise(earlier), terms[-1].swapaxes(0, 1), strict=False):
        np.add(before, totals, out=after)
    earlier = earlier.swapaxes(0, 1).copy()
    stride, step = np.divmod(np.arange(strides * steps + 1) - 1, steps)
    outer = (stride * blocks).take(taken) + block
    inner = (step * earlier.size).take(taken) + outer
    sums, none = [], np.flatnonzero(taken == 0)
    for kind in range(kinds):
        total = terms.ravel()[kind * strides * blocks :].take(inner, mode="wrap")
        total += earlier[kind].take(outer, mode="wrap")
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
