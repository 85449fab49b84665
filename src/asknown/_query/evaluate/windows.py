"""The window driver. A window of width 2w is merged from two of width w, and other widths from those.

That takes log(n) passes, which windows of all lengths share. The order of the merges depends only on the
length, so no value outside a window, and no way of fetching those inside, can move even the last bit.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from asknown._query.evaluate.questions import Question
from asknown._query.evaluate.series import Series
from asknown._query.evaluate.statistics import STATISTICS
from asknown._query.fetch.points import Points
from asknown._query.fetch.stretches import earlier, hold
from asknown._query.values import Assembly, Values, aligned, blank, is_null, numbers
from asknown._time.times import Array

State = tuple[Array, ...]
"""What an accumulator knows about each window."""


class Accumulator(NamedTuple):
    """Starts from single values, and merges an older window with the one that follows it."""

    start: Callable[[Values], State]
    merge: Callable[[State, State, int, int], State]
    """It also takes the two windows' widths."""


def _by(combine: np.ufunc, start: Callable[[Values], Array] = numbers) -> Accumulator:
    return Accumulator(lambda values: (start(values),), lambda a, b, *_: (combine(a[0], b[0]),))


def _zeroed(values: Values) -> Array:
    return np.where(is_null(values), 0.0, numbers(values))


def _start_moments(values: Values) -> State:
    zeros = numbers(values) * 0
    return numbers(values), zeros, zeros


def _merge_moments(older: State, newer: State, in_older: int | Array, in_newer: int | Array) -> State:
    """Chan's merge. Each mean is measured from a value in its window, so a large level swamps no small change."""
    (pivot_a, mean_a, squares_a), (pivot, mean, squares) = older, newer
    share = in_older / np.maximum(in_older + in_newer, 1)
    gap = pivot_a - pivot
    gap += mean_a
    gap -= mean
    shift = gap * share
    gap *= shift
    gap *= in_newer
    gap += squares_a
    gap += squares
    shift += mean
    return pivot, shift, gap


def _merge_moments_of_values(older: State, newer: State, *_: int) -> State:
    """A window that holds no value takes its neighbour's pivot, so that the gap between them is 0."""
    (in_older, pivot_a, *rest_a), (in_newer, pivot, *rest) = older, newer
    pivot = np.where(in_newer > 0, pivot, pivot_a)
    pivot_a = np.where(in_older > 0, pivot_a, pivot)
    return in_older + in_newer, *_merge_moments((pivot_a, *rest_a), (pivot, *rest), in_older, in_newer)


_COUNT = _by(np.add, lambda values: (~is_null(values)).astype(float))
# The first of each pair gives null for a window that holds one. The second skips nulls.
_TOTAL = _by(np.add), _by(np.add, _zeroed)
_LEAST, _GREATEST = (_by(np.minimum), _by(np.fmin)), (_by(np.maximum), _by(np.fmax))
_MOMENTS = (
    Accumulator(_start_moments, _merge_moments),
    Accumulator(lambda v: (*_COUNT.start(v), *_start_moments(_zeroed(v))), _merge_moments_of_values),
)


@dataclass(frozen=True)
class PeriodWindows:
    """The windows of `length` periods that end at each point or, in held stretches, at the places in `ends`."""

    series: Series
    points: Points
    length: int | Array
    ends: Array | None = None
    skips_nulls: bool = True
    question: Question | None = None
    """If there is one, the windows are over its answers and not over the series' values."""

    def statistic(self, name: str, least: int | Array) -> Values:
        """The statistic of each window, or null where that holds fewer than `least` values."""
        values = STATISTICS[name].of(self)
        return (
            blank(values, np.asarray(self.count() < least)) if self.skips_nulls and np.any(least) else values
        )

    def count(self) -> Array | int:
        return self._merged(_COUNT)[0] if self.skips_nulls else self.length

    def total(self) -> Array:
        return self._merged(_TOTAL[self.skips_nulls])[0]

    def squares(self) -> Array:
        return self._merged(_MOMENTS[self.skips_nulls])[-1]

    def extreme(self, greatest: bool) -> Array:
        return self._merged((_GREATEST if greatest else _LEAST)[self.skips_nulls])[0]

    def last(self) -> Values:
        values = self._read(self.points)
        return values if self.ends is None else values.take(self.ends + len(values))

    def asked(self, question: Question) -> PeriodWindows:
        """The same windows, over the answers to a question."""
        return replace(self, question=question)

    def answer(self) -> Array:
        """The question's answer for each window as a whole."""
        assert self.question is not None
        return self.extreme(greatest=self.question.combine is np.maximum)

    def _read(self, points: Points) -> Values:
        if self.question is None:
            return self.series.values(points)
        return self.series.ask(self.question, points).astype(float, copy=False)

    def _merged(self, accumulator: Accumulator) -> State:
        if isinstance(self.length, int):
            state = self._doubled(accumulator, self.length, self.points)
            return state if self.ends is None else tuple(part.take(self.ends) for part in state)
        # Each bit of a window's length stands for a piece of it. The smallest is the oldest, as in `_doubled`.
        assert self.ends is not None and self.skips_nulls
        state = tuple(part.copy() for part in accumulator.start(np.full(len(self.ends), np.nan)))
        for width in (1 << bit for bit in range(int(self.length.max(initial=0)).bit_length())):
            if len(taking := np.flatnonzero(self.length & width)):
                ends = self.ends[taking] - (self.length[taking] & -2 * width)
                piece = tuple(part.take(ends) for part in self._doubled(accumulator, width, self.points))
                merged = accumulator.merge(tuple(part[taking] for part in state), piece, 0, 0)
                for part, new in zip(state, merged, strict=True):
                    part[taking] = new
        return state

    def _doubled(self, accumulator: Accumulator, width: int, points: Points) -> State:
        def compute() -> State:
            if width == 1:
                return accumulator.start(self._read(points))
            newer = 1 << (width - 1).bit_length() - 1
            older = earlier(
                self.series.axis, points, newer, lambda then: self._doubled(accumulator, width - newer, then)
            )
            parts = aligned(*older, *self._doubled(accumulator, newer, points))
            return accumulator.merge(parts[: len(older)], parts[len(older) :], width - newer, newer)

        return points.remembered((self.series, self.question, accumulator, width), compute)


def over_windows(
    series: Series,
    points: Points,
    length: int | Array,
    ahead: int | Array,
    reads: Sequence[Callable[[PeriodWindows], Values]],
    causal: bool = True,
) -> list[Values]:
    """What each of `reads` gives for the windows of `length` periods that end `ahead` of each point."""
    if isinstance(length, np.ndarray) and len(length) and length.min() == length.max() > 0:
        length = int(length[0])
    back = np.maximum(length - ahead - 1, 0) + series.offsets.bit_length() - 1
    causal = causal and series.causal and not np.any(ahead)
    results = [Assembly(len(points)) for _ in reads]
    for held in hold(
        points,
        series.axis,
        series.sources,
        causal,
        back if isinstance(back, np.ndarray) else int(back),
        ahead,
    ):
        lengths, steps = (each if isinstance(each, int) else each[held.points] for each in (length, ahead))
        windows = PeriodWindows(series, held.periods, lengths, held.place + steps)
        for result, read in zip(results, reads, strict=True):
            result.put(held.points, read(windows))
    return [result.whole() for result in results]


def window_offsets(offsets: int, length: int) -> int:
    """The offsets that a window reads, given those that its operand reads for one period."""
    width = 1
    while width < length:
        step = min(width, length - width)
        offsets, width = offsets | offsets << step, width + step
    return offsets
