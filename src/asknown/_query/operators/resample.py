"""A series at a lower frequency, with complete periods only."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from asknown._model.nodes import Call
from asknown._query.bind.binder import Binder
from asknown._query.evaluate.questions import Kept, Question
from asknown._query.evaluate.series import Derived, Series, retreat
from asknown._query.evaluate.windows import PeriodWindows, over_windows
from asknown._query.fetch.axis import Periods, is_real
from asknown._query.fetch.cells import NO_PERIOD
from asknown._query.fetch.points import Points
from asknown._query.fetch.readings import Readings
from asknown._query.values import Values, blank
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
    axis = Periods(frequency, replace(operand.axis.calendar, unit=frequency))
    return Resample.of(
        operand,
        node.statistic,
        axis=axis,
        type=binder.statistic_type(node, node.statistic),
        offsets=1,
        causal=operand.causal and not operand.is_filled,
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
        values = self._over_parts(points, lambda windows: windows.statistic(self.statistic, windows.length))
        return blank(values, ~self.ask(Kept(), points))

    def _ask(self, question: Question, points: Points) -> Array:
        answer = self._over_parts(points, lambda windows: windows.asked(question).answer(), question.causal)
        if question.is_yes_or_no:
            return answer > 0
        return np.nan_to_num(answer, nan=-np.inf, posinf=np.inf, neginf=-np.inf)

    def _over_parts(
        self, points: Points, read: Callable[[PeriodWindows], Values], causal: bool = True
    ) -> Values:
        """A day that the clocks skip has no parts, and so its window is empty."""
        first, last = self._inside(points.period)
        parts = np.maximum(last + 1 - first, 0)
        return over_windows(
            self.operand, Points(points.readings, last), parts, 0, [read], causal and self.causal
        )[0]
