"""Statistics over the n periods that end at each point, skipping nulls.

A window's result is made of its own values alone, added in an order that depends only on its period.
So a later release, an outlier outside it or the size of a batch cannot move even the last bit.
"""

from __future__ import annotations

from collections.abc import Collection
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from asknown._query.axis import SPREAD, Numbering
from asknown._query.readings import Points
from asknown._query.runs import runs
from asknown._query.series import Series
from asknown._query.values import defined, numbers
from asknown._storage.arrays import slices, spread
from asknown._time.times import Array

Statistics = dict[str, Array]

# Longer windows are cheaper in runs. A label's readings share a cutoff, so its runs are long.
_SHORT, _SHORT_LABEL = 16, 3
_MANY_BLOCKS = 4096
_EXTREMES = {"min": np.fmin, "max": np.fmax}


def window(series: Series, points: Points, length: int, wanted: Collection[str]) -> Statistics:
    """`count`, and those of `sum`, `min`, `max` and `std` that are wanted."""
    if length > (_SHORT_LABEL if points.readings.outcomes else _SHORT) and len(points):
        return _in_runs(series, points, length, wanted)
    steps = [points]
    while len(steps) < length:
        steps.append(series.axis.step(steps[-1], -1))
    return _direct([numbers(series.values(step)) for step in reversed(steps)], wanted)


def _direct(parts: list[Array], wanted: Collection[str]) -> Statistics:
    found = {name: reduce(extreme, parts) for name, extreme in _EXTREMES.items() if name in wanted}
    total = reduce(np.add, parts[1:], parts[0] + 0.0)
    count = np.full(len(total), float(len(parts)))
    if len(holed := np.flatnonzero(np.isnan(total))):
        values = np.stack([part.take(holed) for part in parts])
        missing = np.isnan(values)
        count[holed] -= missing.sum(axis=0)
        total[holed] = reduce(np.add, np.where(missing, 0.0, values))
    if "std" in wanted:
        pivot = reduce(np.fmax, parts)  # so that equal values give exactly 0
        mean = reduce(np.add, (_zeroed(part - pivot) for part in parts)) / count
        squares = reduce(np.add, (_zeroed(part - pivot - mean) ** 2 for part in parts))
        found["std"] = np.sqrt(squares / (count - 1)) + 0 * total
    return found | {"count": count, "sum": total}


def _zeroed(values: Array) -> Array:
    values[np.isnan(values)] = 0
    return values


def _in_runs(series: Series, points: Points, length: int, wanted: Collection[str]) -> Statistics:
    order, opens = runs(series, points)
    ordered = points.take(order)
    found = {name: np.empty(len(points)) for name in {"count", *wanted}}
    for numbering in series.axis.numberings(ordered, opens):
        number, own = numbering.number, numbering.points
        apart = opens[own].copy()
        # Cut where windows no longer overlap, and now and then so that no run outgrows memory.
        step = np.diff(number)
        apart[1:] |= (step > length) | (step < 0) | (np.diff(number // max(SPREAD, 8 * length)) != 0)
        first = np.flatnonzero(apart)
        last = np.append(first[1:], len(number)) - 1
        for part in slices(number[last] - number[first] + 2 * length, SPREAD):
            blocks, ends = _lay_out(series, ordered, numbering, first[part], last[part], length)
            targets = order[own][first[part.start] : last[part.stop - 1] + 1]
            for name, statistic in _over_blocks(blocks, ends, wanted).items():
                found[name][targets] = statistic
    return found


def _lay_out(
    series: Series, points: Points, numbering: Numbering, first: Array, last: Array, length: int
) -> tuple[Array, Array]:
    """Each run's values in rows of `length` that start at multiples of it, and where each window ends."""
    low, high = numbering.number[first] - length + 1, numbering.number[last]
    sizes = (high // length - low // length + 1) * length
    shift = np.cumsum(sizes) - sizes - low // length * length
    counts = high + 1 - low
    number, reader = spread(low, counts)[0], np.repeat(last, counts)
    readings = points.readings.take(reader + numbering.points.start)
    flat = np.zeros(sizes.sum())  # no window reaches the padding
    values = numbers(series.values(Points(readings, numbering.period(reader, number))))
    flat[np.add(number, np.repeat(shift, counts), out=reader)] = values
    ends = numbering.number[first[0] : last[-1] + 1] + np.repeat(shift, last + 1 - first)
    return flat.reshape(-1, length), ends


def _over_blocks(blocks: Array, ends: Array, wanted: Collection[str]) -> Statistics:
    """A window is the head of the block in which it ends, and the tail of the block before."""
    length = blocks.shape[1]
    block = ends // length
    in_head = ends - block * length + 1
    head, tail = (
        _Side(blocks, block, in_head),
        _Side(blocks[:, ::-1], np.maximum(block - 1, 0), length - in_head),
    )
    count = head.count + tail.count
    found = {"count": count}
    for name, extreme in _EXTREMES.items():
        if name in wanted:
            found[name] = extreme(*(side.scan(extreme, side.blocks.copy(), np.nan) for side in (head, tail)))
    if "sum" in wanted:
        found["sum"] = tail.total() + head.total()
    if "std" in wanted:
        first, second = tail.moments(), head.moments()
        weight = head.count * tail.count / count
        apart = (second.pivot - first.pivot) + (second.mean - first.mean)
        squares = first.squares + second.squares + np.where(weight > 0, apart**2 * weight, 0)
        found["std"] = np.sqrt(np.maximum(squares, 0) / (count - 1))
    return found


class _Moments(NamedTuple):
    pivot: Array
    """A value in the window. Measuring from it keeps large levels from swamping small changes."""
    mean: Array
    """From the pivot."""
    squares: Array


class _Side:
    """Statistics of the first `taken` values of each `block`."""

    def __init__(self, blocks: Array, block: Array, taken: Array) -> None:
        self.blocks, self.block = blocks, block
        self.ends, self.none = block * blocks.shape[1] + taken - 1, np.flatnonzero(taken == 0)
        missing = np.isnan(blocks)
        self.missing = missing if missing.any() else None
        self.count = taken.astype(np.float64)
        if self.missing is not None:
            self.count -= self.scan(np.add, missing.astype(np.int32), 0)

    def scan(self, combine: np.ufunc, values: Array, empty: float) -> Array:
        """Overwrites `values` with their running results along each block."""
        if len(values) < _MANY_BLOCKS:
            combine.accumulate(values, axis=1, dtype=values.dtype, out=values)
        else:  # the same results, many blocks at a time
            for before, after in pairwise(values.T):
                combine(before, after, out=after)
        found = values.ravel().take(self.ends)
        found[self.none] = empty
        return found

    def total(self) -> Array:
        values = self.blocks.copy()
        if self.missing is not None:
            np.copyto(values, 0, where=self.missing)
        return self.scan(np.add, values, 0)

    def moments(self) -> _Moments:
        first = 0 if self.missing is None else self.missing.argmin(axis=1)
        pivot = self.blocks[np.arange(len(self.blocks)), first]
        # One scan of complex numbers makes two sums in the time of one.
        deviations = np.empty(self.blocks.shape, np.complex128)
        np.subtract(self.blocks, pivot[:, None], out=deviations.real)
        if self.missing is not None:
            np.copyto(deviations.real, 0, where=self.missing)
        np.square(deviations.real, out=deviations.imag)
        sums, pivot = self.scan(np.add, deviations, 0), pivot.take(self.block)
        mean = sums.real / np.maximum(self.count, 1)
        return _Moments(pivot, mean, sums.imag - sums.real * mean)


def finish(statistics: Statistics, name: str, least: int) -> Array:
    """One statistic, null where it has fewer than `least` values or is undefined."""
    values = statistics["sum"] / statistics["count"] if name == "mean" else statistics[name].copy()
    if least := max(least, 2 if name == "std" else 0):
        values[statistics["count"] < least] = np.nan
    return values if name in _EXTREMES else defined(values)


def ingredient(name: str) -> str:
    return "sum" if name == "mean" else name
