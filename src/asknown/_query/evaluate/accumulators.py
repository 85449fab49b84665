"""What is kept about a window of periods, and how two neighbouring windows are merged into one.

Merging with a window that holds no value changes no bit, so nulls before the first value leave no trace.
"""

from collections.abc import Callable
from functools import cache, partial
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from asknown._query.values import Values, is_null, numbers
from asknown._time.times import Array

State = tuple[Array, ...]
"""What an accumulator knows about each window."""
Width = int | Array


class Accumulator(NamedTuple):
    """Starts from single periods, and merges an older window with the one that follows it."""

    start: Callable[..., State]
    """It takes the values of each column that is read."""
    merge: Callable[[State, State, Width, Width], State]
    """It also takes the two windows' widths."""
    powers: tuple[int, ...] = (1,)
    """If values are weighted, the power of their weights with which each part of the state grows."""


def _by(combine: np.ufunc, start: Callable[[Values], Array] = numbers) -> Accumulator:
    return Accumulator(lambda values: (start(values),), lambda a, b, *_: (combine(a[0], b[0]),))


def _present(values: Values) -> Array:
    return (~is_null(values)).astype(float)


def _zeroed(values: Values) -> Array:
    return np.where(is_null(values), 0.0, numbers(values))


COUNT = _by(np.add, _present)
PAIRS = Accumulator(
    lambda values: (_present(values), np.zeros(len(values))),
    lambda a, b, *_: (a[0] + b[0], a[1] + b[1] + 2 * a[0] * b[0]),
    (1, 2),
)
"""The number of values, and of ordered pairs of different ones."""


@cache
def total(skips_nulls: bool) -> Accumulator:
    """Like the others, it gives null for a window that holds one unless it skips them."""
    return _by(np.add, _zeroed if skips_nulls else numbers)


@cache
def raw_squares(skips_nulls: bool) -> Accumulator:
    """The sum of the squares of the values themselves."""
    return _by(np.add, lambda values: np.square(total(skips_nulls).start(values)[0]))


@cache
def extreme(greatest: bool, skips_nulls: bool) -> Accumulator:
    return _by(((np.minimum, np.fmin), (np.maximum, np.fmax))[greatest][skips_nulls])


@cache
def arg_extreme(greatest: bool, skips_nulls: bool) -> Accumulator:
    """The extreme, and its place in the window."""

    def merge(older: State, newer: State, in_older: Width, in_newer: Width) -> State:
        (best,) = extreme(greatest, skips_nulls).merge(older, newer, in_older, in_newer)
        place = newer[1] + in_older
        place -= older[1]
        place *= best != older[0]
        place += older[1]
        return best, place

    return Accumulator(lambda values: (numbers(values), np.zeros(len(values), np.int32)), merge)


@cache
def edge(newest: bool) -> Accumulator:
    """The place in the window of its newest or its oldest value."""
    combine = np.fmax if newest else np.fmin
    return Accumulator(
        lambda values: (np.where(is_null(values), np.nan, 0.0),),
        lambda older, newer, in_older, _: (combine(older[0], newer[0] + in_older),),
    )


@cache
def moments(columns: int, skips_nulls: bool) -> Accumulator:
    """Each column's pivot, each one's mean, and then for each pair the sum of the products of their deviations.

    A mean is measured from its pivot, a value in the window, so that a large level swamps no small change.
    """
    pairs = list(combinations_with_replacement(range(columns), 2))

    def start(*values: Values) -> State:
        pivots = [numbers(column) for column in values]
        zeros = sum((pivot * 0 for pivot in pivots[1:]), pivots[0] * 0)
        return *pivots, *[zeros] * (columns + len(pairs))

    def merge(older: State, newer: State, in_older: Width, in_newer: Width) -> State:
        """Chan's merge."""
        share, gaps, shifts, products = in_older / np.maximum(in_older + in_newer, 1e-300), [], [], []
        for pivot in range(columns):
            gaps.append(gap := older[pivot] - newer[pivot])
            gap += older[columns + pivot]
            gap -= newer[columns + pivot]
            shifts.append(gap * share)
            gap *= in_newer
        for place, (one, other) in enumerate(pairs, 2 * columns):
            products.append(product := gaps[one] * shifts[other])
            product += older[place]
            product += newer[place]
        for place, shift in enumerate(shifts, columns):
            shift += newer[place]
        return *newer[:columns], *shifts, *products

    if not skips_nulls:
        return Accumulator(start, merge)
    powers = (1,) + (0,) * 2 * columns + (1,) * len(pairs)
    return Accumulator(partial(_start_counted, start), partial(_merge_counted, merge, columns), powers)


def _start_counted(start: Callable[..., State], *values: Values) -> State:
    missing = np.logical_or.reduce([is_null(column) for column in values])
    return (~missing).astype(float), *start(*(np.where(missing, 0.0, numbers(column)) for column in values))


def _merge_counted(merge: Callable[..., State], columns: int, older: State, newer: State, *_: Width) -> State:
    """A window that holds no value takes its neighbour's pivots, so that the gap between them is 0."""
    (in_older, *before), (in_newer, *after) = older, newer
    for pivot in range(columns):
        after[pivot] = np.where(in_newer > 0, after[pivot], before[pivot])
        before[pivot] = np.where(in_older > 0, before[pivot], after[pivot])
    return in_older + in_newer, *merge(before, after, in_older, in_newer)


def fading(accumulator: Accumulator, rate: float) -> Accumulator:
    """Weights that halve `rate` times in each period. All the windows of one width fade by the same number."""

    def merge(older: State, newer: State, in_older: Width, in_newer: Width) -> State:
        faded = _faded(accumulator, older, np.exp2(-in_newer * rate))
        return accumulator.merge(faded, newer, in_older, in_newer)

    return Accumulator(accumulator.start, merge)


def fading_by_clock(accumulator: Accumulator, rate: float) -> Accumulator:
    """Weights that halve `rate` times in each unit of a clock. The clock is read first, and kept first."""

    def merge(older: State, newer: State, in_older: Width, in_newer: Width) -> State:
        faded = _faded(accumulator, older[1:], np.exp2(np.minimum(older[0] - newer[0], 0) * rate))
        return newer[0], *accumulator.merge(faded, newer[1:], in_older, in_newer)

    return Accumulator(lambda clock, *values: (clock, *accumulator.start(*values)), merge)


def _faded(accumulator: Accumulator, state: State, weight: Array | float) -> State:
    return tuple(
        part * weight**power if power else part for part, power in zip(state, accumulator.powers, strict=True)
    )
