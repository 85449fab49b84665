"""The window driver. A window of width 2w is merged from two of width w, and other widths from those.

That takes log(n) passes, which windows of all lengths share. The order of the merges depends only on the
length, so no value outside a window, and no way of fetching those inside, can move even the last bit.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from asknown._memo import Memo
from asknown._query.evaluate import accumulators
from asknown._query.evaluate.accumulators import Accumulator, State
from asknown._query.evaluate.lifetimes import Lifetimes
from asknown._query.evaluate.multisets import SHORT, Factorised, Multisets, ShortMultisets
from asknown._query.evaluate.questions import Kept, Question
from asknown._query.evaluate.series import Series
from asknown._query.evaluate.statistics import Comoments, Statistic
from asknown._query.fetch.axis import Periods
from asknown._query.fetch.points import Points
from asknown._query.fetch.readings import Readings
from asknown._query.fetch.stretches import earlier, hold
from asknown._query.values import Assembly, Values, aligned, blank, is_null
from asknown._storage.arrays import last_at_most
from asknown._time.times import Array

Read = Callable[[Points], Values]

# A difference that is at least this share of its terms keeps about 12 of their 16 digits.
_LEAST_SPREAD = 2.0**-13


class Fading(NamedTuple):
    """Weights that halve `rate` times in each period or, `by_time`, in each microsecond."""

    rate: float
    by_time: bool


@dataclass(frozen=True)
class PeriodWindows(Memo):
    """The windows of `length` periods that end at each point or, in held stretches, at the places in `ends`."""

    series: Series
    points: Points
    length: int | Array
    ends: Array | None = None
    skips_nulls: bool = True
    question: Question | None = None
    """If there is one, the windows are over its answers and not over the series' values."""
    fading: Fading | None = None

    def statistic(self, statistic: Statistic, least: int | Array) -> Values:
        """The statistic of each window, or null where that holds fewer than `least` values."""
        values = statistic.of(self)
        if not self.skips_nulls or not np.any(least):
            return values
        unweighted = replace(self, fading=None) if self.fading else self
        return blank(values, np.asarray(unweighted.count() < least))

    def count(self) -> Array | int:
        if not self.skips_nulls:
            return self.length
        if self.fading is None and isinstance(self.length, np.ndarray):  # Whole numbers add up exactly.
            nulls, (start, stop) = np.flatnonzero(is_null(self.values())), self._slices()
            start = np.maximum(start, 0)
            return np.maximum(stop - start, 0.0) - (
                np.searchsorted(nulls, stop) - np.searchsorted(nulls, start)
            )
        return self._merged(accumulators.COUNT)[-1]

    def freedom(self) -> Array | int:
        if self.fading is None:
            return np.maximum(self.count() - 1, 0)
        weight, pairs = self._merged(accumulators.PAIRS)[-2:]
        return pairs / weight

    def total(self) -> Array:
        return self._merged(accumulators.total(self.skips_nulls))[-1]

    def squares(self) -> Array:
        """Plain sums give this in far fewer passes. Chan's merge takes over where they would cancel.

        A window's own values decide which of the two it gets, so its neighbours still cannot move a bit.
        """
        moments = accumulators.moments(1, self.skips_nulls)
        if self.fading is not None:
            return self._merged(moments)[-1]
        (raw,), total = self._merged(accumulators.raw_squares(self.skips_nulls)), self.total()
        squares = total / np.maximum(self.count(), 1)
        squares *= total
        np.subtract(raw, squares, out=squares)
        cancels = (squares < raw * _LEAST_SPREAD) | (raw == np.inf)
        return np.where(cancels, self._merged(moments)[-1], squares) if cancels.any() else squares

    def extreme(self, greatest: bool) -> Array:
        return self._merged(accumulators.extreme(greatest, self.skips_nulls))[0]

    def arg_extreme(self, greatest: bool) -> Array:
        best, place = self._merged(accumulators.arg_extreme(greatest, self.skips_nulls))
        return blank(place.astype(float), np.isnan(best))

    def edge(self, newest: bool) -> Array:
        return self._slices()[0] + self._merged(accumulators.edge(newest))[0]

    def values(self) -> Values:
        return self._read(self.points)

    def multisets(self) -> Multisets:
        points, length = self.points, self.length
        codes = points.remembered((self.series, "codes"), lambda: Factorised.of(self.values()))
        if self.ends is not None or not isinstance(length, int) or length > SHORT:
            return Multisets(codes, lambda: Lifetimes.of_slices(*self._slices()))
        slices = self._slices()
        return points.remembered(
            (self.series, "multisets", length),
            lambda: ShortMultisets(codes, lambda: Lifetimes.of_slices(*slices), length),
        )

    def with_other(self, other: Series) -> Comoments:
        return self._comoments(other, other.values)

    def with_time(self) -> Comoments:
        return self._comoments("count", _counting)

    def asked(self, question: Question) -> PeriodWindows:
        """The same windows, over the answers to a question."""
        return replace(self, question=question)

    def answer(self) -> Array:
        """The question's answer for each window as a whole."""
        assert self.question is not None
        return self.extreme(greatest=self.question.combine is np.maximum)

    def _comoments(self, name: Hashable, read: Read) -> Comoments:
        xx, xy, yy = self._merged(accumulators.moments(2, self.skips_nulls), name, read)[-3:]
        return Comoments(xx, yy, xy)

    def _slices(self) -> tuple[Array, Array]:
        """Where each window starts and stops among the values."""
        held = len(self.values())
        stop = np.arange(int(self.length), held + 1) if self.ends is None else self.ends + (held + 1)
        return stop - self.length, stop

    def _read(self, points: Points) -> Values:
        if self.question is None:
            return self.series.values(points)
        return self.series.ask(self.question, points).astype(float, copy=False)

    def _clock(self, points: Points) -> Array:
        return self.series.axis.calendar.end(points.period)

    def _merged(self, accumulator: Accumulator, name: Hashable = None, *more: Read) -> State:
        """The accumulator's state for each window. It may read `more` columns, which the name stands for."""
        key, reads = (self.series, self.question, self.fading, accumulator, name), [self._read, *more]
        if self.fading is not None and self.fading.by_time:
            accumulator = accumulators.fading_by_clock(accumulator, self.fading.rate)
            reads.insert(0, self._clock)
        elif self.fading is not None:
            accumulator = accumulators.fading(accumulator, self.fading.rate)
        doubling = _Doubling(self.series, accumulator, reads, key)
        if self.ends is None:
            assert isinstance(self.length, int)
            return doubling.state(self.length, self.points)
        ends, length = self.ends, self.length
        if isinstance(length, int):
            return self.remembered(
                key, lambda: tuple(part.take(ends) for part in doubling.state(length, self.points))
            )
        pieces = self.remembered("pieces", lambda: _Pieces.of(length, ends, len(self.points)))
        return self.remembered(key, lambda: doubling.joined(pieces, self.points))


def _counting(points: Points) -> Array:
    """A number for each held period. Only their differences are used, which are exact."""
    return np.arange(len(points), dtype=float)


class _Pieces(NamedTuple):
    """Windows of many lengths, cut into a piece for each bit of the length. The smallest piece is the oldest."""

    length: Array
    takers: list[Array]
    """For the widths 1, 2, 4 and so on, the windows that have such a piece."""
    lasts: list[Array]
    """Where those pieces end."""
    singles: Array | None
    """If the windows hardly overlap, as on revised data, their periods, in the order in which they are paired."""

    @classmethod
    def of(cls, length: Array, ends: Array, held: int) -> _Pieces:
        widths = [1 << bit for bit in range(int(length.max(initial=0)).bit_length())]
        takers = [np.flatnonzero(length & width) for width in widths]
        lasts = [
            ends.take(rows) - (length.take(rows) & -2 * w) for w, rows in zip(widths, takers, strict=True)
        ]
        if length.sum() >= 2 * held:
            return cls(length, takers, lasts, None)
        singles = np.empty(0, np.int64)
        for width, last in zip(reversed(widths), reversed(lasts), strict=True):
            singles = np.concatenate([last, singles - width, singles])
        return cls(length, takers, lasts, singles)


class _Doubling(NamedTuple):
    """Builds one accumulator's windows over the columns that `reads` give."""

    series: Series
    accumulator: Accumulator
    reads: Sequence[Read]
    key: Hashable

    def state(self, width: int, points: Points) -> State:
        """For the windows of one width that end at each point."""

        def compute() -> State:
            if width == 1:
                return self.accumulator.start(*aligned(*(read(points) for read in self.reads)))
            newer = 1 << (width - 1).bit_length() - 1
            older = earlier(self.series.axis, points, newer, lambda then: self.state(width - newer, then))
            parts = aligned(*older, *self.state(newer, points))
            return self.accumulator.merge(parts[: len(older)], parts[len(older) :], width - newer, newer)

        return points.remembered((self.key, width), compute)

    def joined(self, pieces: _Pieces, points: Points) -> State:
        """For windows that each have a length of their own. The merges are those of `state`."""
        # A clock is left at 0, since it is read even where there is no value.
        nothing = np.zeros(len(pieces.length)), np.full(len(pieces.length), np.nan)
        state = tuple(part.copy() for part in self.accumulator.start(*nothing[-len(self.reads) :]))
        for bit, (taking, piece) in enumerate(zip(pieces.takers, self._states(pieces, points), strict=True)):
            older, width = tuple(part.take(taking) for part in state), 1 << bit
            merged = self.accumulator.merge(older, piece, pieces.length.take(taking) & width - 1, width)
            for part, new in zip(state, merged, strict=True):
                part[taking] = new
        return state

    def _states(self, pieces: _Pieces, points: Points) -> Iterator[State]:
        """For the pieces of each width. Those that hardly overlap are built from just their own halves."""
        if pieces.singles is None:
            for bit, last in enumerate(pieces.lasts):
                yield tuple(part.take(last) for part in self.state(1 << bit, points))
            return
        state = tuple(part.take(pieces.singles) for part in self.state(1, points))
        for bit, last in enumerate(pieces.lasts):
            yield tuple(part[: len(last)] for part in state)
            older, newer = zip(*(part[len(last) :].reshape(2, -1) for part in state), strict=True)
            state = self.accumulator.merge(older, newer, 1 << bit, 1 << bit)


def over_windows(
    series: Series,
    points: Points,
    length: int | Array,
    ahead: int | Array,
    reads: Sequence[Callable[[PeriodWindows], Values]],
    causal: bool = True,
    first: Array | None = None,
) -> list[Values]:
    """What each of `reads` gives for the windows of `length` periods that end `ahead` of each point.

    With `first`, each window is cut short so that it holds no period before that one.
    """
    if not len(points):  # The statistic still says whether its empty column is of numbers or of text.
        return [read(PeriodWindows(series, points, 1, np.empty(0, np.int64))) for read in reads]
    if first is None and isinstance(length, np.ndarray) and length.min() == length.max() > 0:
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
        if first is not None:
            stop = held.place + steps + len(held.periods) + 1
            lengths = (
                stop - 1 - last_at_most(held.periods.period, stop - lengths, stop, first[held.points] - 1)
            )
        windows = PeriodWindows(series, held.periods, lengths, held.place + steps)
        for result, read in zip(results, reads, strict=True):
            result.put(held.points, read(windows))
    return [result.whole() for result in results]


def over_spans(
    series: Series,
    readings: Readings,
    first: Array,
    last: Array,
    read: Callable[[PeriodWindows], Values],
    causal: bool = True,
) -> Values:
    """What `read` gives for the windows from period `first` to period `last`, as each reading sees them."""
    if isinstance(series.axis, Periods):
        return over_windows(
            series, Points(readings, last), np.maximum(last + 1 - first, 0), 0, [read], causal
        )[0]
    # A span that ends with what is already out can share its stretch with those of later readings.
    cursor = readings.cursor(source := series.axis.sources[0])
    last = np.minimum(last, cursor.cells.period_of(readings.frontier(source)))
    # Not every cell is an observation in the vintage that is read, so their number is only a bound.
    most = np.maximum(cursor.floor(last) - cursor.floor(first - 1), 0)
    return over_windows(series, Points(readings, last), most, 0, [read], causal, first)[0]


def ask_spans(series: Series, question: Question, readings: Readings, first: Array, last: Array) -> Array:
    """The answer for each span of periods as a whole. An empty one answers no, or that it always was so."""
    # A filled series keeps a period once it is overdue, which depends on the time of reading.
    causal = question.causal and not (series.is_filled and isinstance(question, Kept))
    answer = over_spans(
        series, readings, first, last, lambda windows: windows.asked(question).answer(), causal
    )
    if question.is_yes_or_no:
        return answer > 0
    return np.nan_to_num(answer, nan=-np.inf, posinf=np.inf, neginf=-np.inf)


def window_offsets(offsets: int, length: int) -> int:
    """The offsets that a window reads, given those that its operand reads for one period."""
    width = 1
    while width < length:
        step = min(width, length - width)
        offsets, width = offsets | offsets << step, width + step
    return offsets
