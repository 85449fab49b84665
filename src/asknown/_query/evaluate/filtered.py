"""The observations, records or events for which some conditions hold. Lags and windows count only those."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from asknown._query.evaluate.questions import ChangedIn
from asknown._query.evaluate.series import Series
from asknown._query.evaluate.windows import ask_spans
from asknown._query.fetch.axis import Axis, Observations, is_real
from asknown._query.fetch.cells import NO_PERIOD, UNOBSERVED
from asknown._query.fetch.cursor import Cursor
from asknown._query.fetch.points import Points
from asknown._query.fetch.readings import Readings, Selection
from asknown._query.fetch.stretches import hold
from asknown._query.values import numbers
from asknown._time.times import Array


@dataclass(frozen=True)
class Filtered(Observations):
    """Those that pass may be far apart, so they are always listed and never walked to."""

    conditions: frozenset[Series]

    def reshuffled(self, source: Selection, readings: Readings, first: Array, last: Array) -> Array:
        """An observation also comes or goes when its condition changes."""
        question = ChangedIn(False, source=source)
        changed = (
            ask_spans(condition, question, readings, first, _real(last)) for condition in self.conditions
        )
        return reduce(np.maximum, changed, super().reshuffled(source, readings, first, last))

    def _countable(self, cursor: Cursor, cell: Array) -> Array:
        return cell < cursor.low

    def _exists(self, points: Points) -> Array:
        return super()._exists(points) & passes(self, points)

    def _step(self, points: Points, count: int) -> Points:
        return Points(
            points.readings, np.where(is_real(points.period), self._counted(points, count), points.period)
        )

    def nearest(self, readings: Readings, period: Array, step: int) -> Array:
        return self._counted(Points(readings, _real(period) - (step > 0)), max(step, 0))

    def _counted(self, points: Points, count: int) -> Array:
        """The period that lies `count` observations after the last one at or before each point."""
        found = np.full(len(points), NO_PERIOD)
        causal = count <= 0 and all(condition.causal for condition in self.conditions)
        for held in hold(points, self, self.sources, causal, max(-count, 0), max(count, 0)):
            found[held.points] = held.periods.period.take(held.place + count)
        return found


def shared(axes: Sequence[Axis], *more: Series) -> Observations:
    """The observations that these axes have in common, and for which any `more` conditions hold."""
    first, sources = (
        axes[0],
        (source for axis in axes if isinstance(axis, Observations) for source in axis.sources),
    )
    common = first.frequency, first.calendar, tuple(dict.fromkeys(sources))
    conditions = frozenset(more).union(*(axis.conditions for axis in axes if isinstance(axis, Filtered)))
    return Filtered(*common, conditions) if conditions else Observations(*common)


def passes(axis: Axis, points: Points) -> Array | None:
    """Whether the axis' conditions hold at each point, if it has any."""
    if not isinstance(axis, Filtered):
        return None
    return reduce(np.logical_and, (numbers(condition.values(points)) == 1 for condition in axis.conditions))


def _real(period: Array) -> Array:
    """What lies past every observation becomes a period that does."""
    return np.minimum(period, UNOBSERVED // 4)
