"""A series at a lower frequency, with complete periods only."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from asknown._model.nodes import Call
from asknown._query.axis import SPREAD, Periods, is_real
from asknown._query.binder import Binder
from asknown._query.cells import NO_PERIOD
from asknown._query.points import Points, Spans
from asknown._query.questions import Held, Kept, Question
from asknown._query.readings import Readings, Repeated
from asknown._query.runs import runs
from asknown._query.series import Answers, Derived, Series, retreat
from asknown._query.types import require_numbers
from asknown._query.values import Values, blank, defined, is_null, numbers
from asknown._storage.arrays import numbered, slices, starts
from asknown._time.frequency import nests
from asknown._time.times import Array
from asknown.errors import InputError


def bind(binder: Binder, node: Call, frequency: str) -> Series:
    operand = binder.periodic(node)
    if not nests(operand.axis.frequency, frequency):
        raise InputError(
            f"{node}: periods of frequency {operand.axis.frequency} do not add up to whole periods "
            f"of {frequency}. Resample h to D, D to weeks or M, M to Q, or any of these further; "
            "otherwise use .rolling()."
        )
    if node.statistic != "last":
        require_numbers(node, operand.type)
    axis = Periods(frequency, replace(operand.axis.calendar, unit=frequency))
    return Resample.of(
        operand, node.statistic, axis=axis, type=operand.type if node.statistic == "last" else "float"
    )


@dataclass(eq=False)
class Resample(Derived):
    statistic: str

    def newest(self, readings: Readings, upper: Array | None) -> Points:
        def search(readings: Readings, upper: Array) -> Points:
            inner = self.operand.newest(readings, self._inside(upper)[1]).period
            outer = self.axis.calendar.containing(self.operand.axis.calendar, inner)
            outer -= inner < self._inside(outer)[1]  # its last part is not out, so the others need no look
            return Points(readings, np.where(is_real(inner), outer, NO_PERIOD))

        found = search(readings, readings.own_period(self.axis.calendar) if upper is None else upper)
        return retreat(found, search, lambda points: points.period - ~self.ask(Kept(), points))

    def _inside(self, period: Array) -> tuple[Array, Array]:
        return self.operand.axis.calendar.inside(self.axis.calendar, period)

    def _values(self, points: Points) -> Values:
        incomplete = ~self.ask(Kept(), points)
        first, last = self._inside(points.period)
        if self.statistic == "last":
            incomplete |= self._over(
                points, self, np.maximum, lambda parts: is_null(self.operand.values(parts))
            )
            return blank(self.operand.values(Points(points.readings, last)), incomplete)
        total = self._over(points, self, np.add, lambda parts: numbers(self.operand.values(parts)))
        return blank(defined(total / (last + 1 - first) if self.statistic == "mean" else total), incomplete)

    def _ask(self, question: Question, points: Points) -> Array:
        answers = Answers.to(question, self)
        answer = self._over(
            points, answers, question.combine, lambda parts: self.operand.ask(question, parts)
        )
        return answer & np.less_equal(*self._inside(points.period)) if isinstance(question, Held) else answer

    def _over(
        self, points: Points, like: Series, combine: np.ufunc, read: Callable[[Points], Array]
    ) -> Array:
        """Combines what `read` gives for the parts of each period, once for readings that see the same."""
        if not len(points):
            return read(points)
        grouped = runs(like, points)
        opens = grouped.opens | starts([grouped.points.period], len(points))
        distinct = grouped.points.take(np.flatnonzero(opens))
        first, last = self._inside(distinct.period)
        counts, found = np.maximum(last + 1 - first, 1), []
        for part in slices(counts, SPREAD):
            readings = Repeated(distinct.readings.take(np.arange(part.start, part.stop)), counts[part])
            values = read(Spans(readings, first[part]))
            found.append(combine.reduceat(values, np.cumsum(counts[part]) - counts[part]))
        return grouped.as_given(np.concatenate(found).take(numbered(opens)))
