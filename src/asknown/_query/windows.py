"""Statistics over the n periods that end at each point, skipping nulls.

A window's result is made of its own values alone, added in an order that depends only on its period.
So a later release, an outlier outside it or the size of a batch cannot move even the last bit.
"""

from __future__ import annotations

from collections.abc import Collection
from functools import partial, reduce

import numpy as np

from asknown._query.axis import SPREAD, Numbering
from asknown._query.points import Points
from asknown._query.questions import Question
from asknown._query.readings import Readings, Repeated
from asknown._query.runs import runs
from asknown._query.series import Answers, Series
from asknown._query.sliding import EXTREMES, Laid, Statistics, skips_nulls, sliding
from asknown._query.values import defined, numbers
from asknown._storage.arrays import slices, starts
from asknown._time.times import Array

# Longer windows are cheaper in runs. A label's readings share a cutoff, so its runs are long.
_SHORT, _SHORT_LABEL = 16, 3


def window(series: Series, points: Points, length: int, wanted: Collection[str]) -> Statistics:
    """`count`, and those of `sum`, `min`, `max` and `std` that are wanted."""
    if length > (_SHORT_LABEL if points.readings.outcomes else _SHORT) and len(points):
        return _in_runs(series, points, length, wanted)
    steps = [points]
    while len(steps) < length:
        steps.append(series.axis.step(steps[-1], -1))
    return _direct([numbers(series.values(step)) for step in reversed(steps)], wanted)


def _direct(parts: list[Array], wanted: Collection[str]) -> Statistics:
    found = {name: reduce(extreme, parts) for name, extreme in EXTREMES.items() if name in wanted}
    total = parts[0] + 0.0
    for part in parts[1:]:
        total += part
    count = np.full(len(total), float(len(parts)))
    if skips_nulls(wanted) and len(holed := np.flatnonzero(np.isnan(total))):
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
    grouped = runs(series, points)
    layout = series.sources, series.axis, series.steady or points.readings.at_one_time, length
    found = {name: np.empty(len(points)) for name in {"count", *wanted}}
    for numbering in series.axis.numberings(grouped.points, grouped.opens):
        number, start = numbering.number, numbering.points.start
        apart = grouped.opens[numbering.points].copy()
        # Cut where windows no longer overlap, and now and then so that no run outgrows memory.
        apart[1:] |= np.diff(number).view(np.uint64) > length
        apart |= starts([number >> max(SPREAD, 8 * length).bit_length()], len(number))
        first = np.flatnonzero(apart)
        last = np.append(first[1:], len(number)) - 1
        low = number[first] - length + 1
        counts = number[last] + 1 - low
        for part in slices(counts + length, SPREAD):
            own = slice(first[part.start], last[part.stop - 1] + 1)
            read = partial(
                _points_read, grouped.points.readings, numbering, last[part], low[part], counts[part]
            )
            is_dense = counts[part].sum() <= 2 * (own.stop - own.start)
            # Where they take little room, other series with these windows share the lookups.
            shared = points.remembered((layout, start, own.start), read) if is_dense else read()
            shift = np.cumsum(counts[part]) - counts[part] - number[first[part]]
            begins = number[own] + shift.repeat(last[part] + 1 - first[part])
            for name, statistic in sliding(
                Laid(numbers(series.values(shared)), begins, number[own]), length, wanted
            ).items():
                found[name][start + own.start : start + own.stop] = statistic
    return {name: grouped.as_given(statistic) for name, statistic in found.items()}


def _points_read(readings: Readings, numbering: Numbering, last: Array, low: Array, counts: Array) -> Points:
    """Each run's periods, as its last point sees them."""
    return numbering.spans(Repeated(readings.take(last + numbering.points.start), counts), last, low)


def finish(statistics: Statistics, name: str, least: int) -> Array:
    """One statistic, null where it has fewer than `least` values or is undefined."""
    values = statistics["sum"] / statistics["count"] if name == "mean" else statistics[name].copy()
    if least := max(least, 2 if name == "std" else 0):
        values[statistics["count"] < least] = np.nan
    return values if name in EXTREMES else defined(values)


def ingredient(name: str) -> str:
    return "sum" if name == "mean" else name


def latest_answer(question: Question, series: Series, points: Points, length: int) -> Array:
    return window(Answers.to(question, series), points, length, ["max"])["max"]
