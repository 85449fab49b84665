"""A series bound to its datasets: a value for each entity and period, in any vintage."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import zip_longest
from operator import or_
from typing import Any, Self

import numpy as np

from asknown._query.evaluate.questions import OpeningStock, Question
from asknown._query.fetch import stretches
from asknown._query.fetch.axis import Axis, is_real
from asknown._query.fetch.cells import NO_PERIOD
from asknown._query.fetch.points import Points
from asknown._query.fetch.readings import Readings, Selection
from asknown._query.fetch.stored import StoredColumn
from asknown._query.fetch.stretches import hold, is_worth_holding
from asknown._query.values import Assembly, Values
from asknown._time.times import Array


@dataclass(eq=False)
class Series:
    """An operator's subclass says how to find its values, its newest period, and the answers to questions."""

    type: str
    axis: Axis
    sources: tuple[Selection, ...]
    causal: bool = field(default=True, kw_only=True)
    """Whether a period's value can change only through a release for that period or an earlier one."""
    offsets: int = field(default=1, kw_only=True)
    """How far it looks back: bit k is set if a value needs the period k before its own."""
    costly: bool = field(default=False, kw_only=True)
    """Whether it calls a user's function. It is then always held, so that all its lags share one call."""
    is_filled: bool = field(default=False, kw_only=True)
    """Whether it has a stand-in for each of its columns, so that it holds no other series' anchor back."""

    def values(self, points: Points) -> Values:
        """The value at each point, as that point's reading sees it."""
        return points.remembered(self, lambda: self._values(points))

    def ask(self, question: Question, points: Points) -> Array:
        """A fact about the cells behind each value."""
        return points.remembered((self, question), lambda: self._ask(question, points))

    def is_past_opening(self, points: Points) -> Array:
        """Whether each period is newer than the opening stock, whose first releases the archive lacks."""
        newest = self.ask(OpeningStock(self.axis.calendar), points)
        # A resampled period that has no parts, such as a day that the clocks skip, has no answer.
        return np.isfinite(newest) & (points.period > newest)

    def anchor(self, readings: Readings) -> Points:
        """The period that `latest` reads."""
        return readings.remembered(self, lambda: self.newest(readings, None))

    def newest(self, readings: Readings, upper: Array | None) -> Points:
        """The newest period kept, at or before `upper` or else the decision's own."""
        raise NotImplementedError

    def _values(self, points: Points) -> Values:
        raise NotImplementedError

    def _ask(self, question: Question, points: Points) -> Array:
        raise NotImplementedError


@dataclass(eq=False)
class Stored(Series):
    """A column of a dataset, as it was published."""

    column: StoredColumn

    def newest(self, readings: Readings, upper: Array | None) -> Points:
        return self.column.newest(readings, upper)

    def _values(self, points: Points) -> Values:
        return self.column.values(points)

    def _ask(self, question: Question, points: Points) -> Array:
        return question.of_cell(self.column, points)


@dataclass(eq=False)
class Derived(Series):
    """A series with its operand's periods."""

    operand: Series

    @classmethod
    def of(cls, operand: Series, *fields: Any, **unlike: Any) -> Self:
        """A series like the operand, except for what is given by name."""
        like: dict[str, Any] = {
            "causal": operand.causal,
            "offsets": operand.offsets,
            "costly": operand.costly,
            "is_filled": operand.is_filled,
        }
        return replace(cls(operand.type, operand.axis, operand.sources, operand, *fields, **like), **unlike)

    def newest(self, readings: Readings, upper: Array | None) -> Points:
        return self.operand.newest(readings, upper)

    def _ask(self, question: Question, points: Points) -> Array:
        return self.operand.ask(question, points)


def over_held(
    graph: Sequence[Series],
    points: Points,
    reads: Sequence[Callable[[Points], Values]],
    causal: bool = True,
    into: Sequence[Array | None] = (),
) -> list[Values] | None:
    """Evaluates `reads` of these series, which share an axis, over held stretches, a block at a time.

    It gives None where they are better evaluated at the points themselves. Numbers go `into` any arrays given.
    """
    axis, offsets = graph[0].axis, reduce(or_, (series.offsets for series in graph))
    sources = list(dict.fromkeys(source for series in graph for source in series.sources))
    if points.consecutive_on == axis or not len(points):
        return None
    costly = any(series.costly for series in graph)
    if not costly and not is_worth_holding(points, sources, offsets):
        return None
    causal = causal and all(series.causal for series in graph)
    back, uses = offsets.bit_length() - 1, None

    def rehearse() -> Counter[int]:
        periods = next(hold(points.take(np.zeros(1, np.int64)), axis, sources, causal, back)).periods
        counted = periods.count_uses()
        for read in reads:
            read(periods)
        return counted

    if len(points) * back > stretches.BLOCK and not costly:
        uses = sources[0].dataset.cache.get(tuple(reads), rehearse, lambda counted: 1000 * len(counted))
    results = [Assembly(len(points), numbers) for _, numbers in zip_longest(reads, into)]
    for held in hold(points, axis, sources, causal, back):
        if uses is not None:
            held.periods.count_uses(uses)
        first = int(held.place.min())
        index = held.place - first
        for result, read in zip(results, reads, strict=True):
            result.take(held.points, read(held.periods)[first:], index)
    return [result.whole() for result in results]


def retreat(
    found: Points, search: Callable[[Readings, Array], Points], next_upper: Callable[[Points], Array]
) -> Points:
    """Searches again below each period that is not kept.

    `next_upper` gives a period that is kept unchanged, and for any other a lower bound to search from.
    """
    period, trying, candidates = None, np.arange(len(found)), found
    while True:
        upper = next_upper(candidates)
        again = np.flatnonzero(is_real(candidates.period) & (upper != candidates.period))
        if not len(again):
            return found if period is None else Points(found.readings, period)
        period, trying = found.period.copy() if period is None else period, trying[again]
        candidates = search(found.readings.take(trying), np.maximum(upper[again], NO_PERIOD))
        period[trying] = candidates.period
