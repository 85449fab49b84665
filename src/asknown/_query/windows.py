"""Statistics over the n periods that end at each point, skipping nulls.

A window's result is made of its own values alone, added in an order that depends only on its period.
So a later release, an outlier outside it or the size of a batch cannot move even the last bit.
"""

from __future__ import annotations

from collections.abc import Collection
from functools import reduce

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
_MANY_BLOCKS = 128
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
    columns = np.ascontiguousarray(blocks.T)
    head, tail = (
        _Side(columns, block, in_head),
        _Side(columns[::-1], np.maximum(block - 1, 0), length - in_head),
    )
    count = head.count + tail.count
    found = {"count": count}
    for name, extreme in _EXTREMES.items():
        if name in wanted:
            found[name] = extreme(
                head.scan(extreme, head.columns, np.nan), tail.scan(extreme, tail.columns, np.nan)
            )
    if "sum" in wanted:
        found["sum"] = tail.total(tail.columns) + head.total(head.columns)
    if "std" in wanted:
        (pivot, mean, squares), (tail_pivot, tail_mean, tail_squares) = head.moments(), tail.moments()
        weight = head.count * tail.count / count
        between = np.where(weight > 0, ((pivot - tail_pivot) + (mean - tail_mean)) ** 2 * weight, 0)
        found["std"] = np.sqrt(np.maximum(squares + tail_squares + between, 0) / (count - 1))
    return found


class _Side:
    """Statistics of the first `taken` values of each `block`. A block is a column here."""

    def __init__(self, columns: Array, block: Array, taken: Array) -> None:
        self.columns, self.block = columns, block
        self.ends = taken * columns.shape[1] + block
        missing = np.isnan(columns)
        self.missing = missing if missing.any() else None
        self.count = taken - (0.0 if self.missing is None else self.scan(np.add, missing, 0))

    def scan(self, combine: np.ufunc, values: Array, empty: float) -> Array:
        running = np.empty((len(values) + 1, values.shape[1]))
        running[0] = empty
        if values.shape[1] < _MANY_BLOCKS:
            running[1:] = values
            combine.accumulate(running, out=running)
        else:  # the same sums, many at a time
            for before, value, after in zip(running, values, running[1:], strict=False):
                combine(before, value, after)
        return running.ravel().take(self.ends)

    def total(self, values: Array) -> Array:
        return self.scan(np.add, values if self.missing is None else np.where(self.missing, 0.0, values), 0)

    def moments(self) -> tuple[Array, Array, Array]:
        """A value in the window, the mean's distance from it, and the squared deviations."""
        pivot = self.columns[0]
        if self.missing is not None:
            pivot = self.columns[self.missing.argmin(axis=0), np.arange(len(pivot))]
        deviations = self.columns - pivot
        if self.missing is not None:
            deviations[self.missing] = 0
        total = self.scan(np.add, deviations, 0)
        mean = total / np.maximum(self.count, 1)
        squares = self.scan(np.add, np.square(deviations, out=deviations), 0) - total * mean
        return pivot.take(self.block), mean, squares


def finish(statistics: Statistics, name: str, least: int) -> Array:
    """One statistic, null where it has fewer than `least` values or is undefined."""
    values = statistics["sum"] / statistics["count"] if name == "mean" else statistics[name].copy()
    if least := max(least, 2 if name == "std" else 0):
        values[statistics["count"] < least] = np.nan
    return values if name in _EXTREMES else defined(values)


def ingredient(name: str) -> str:
    return "sum" if name == "mean" else name
