"""A label's series, with a stand-in for each period that its entity lacks."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from asknown._query.evaluate.elementwise import Constant
from asknown._query.evaluate.operations import apply
from asknown._query.evaluate.questions import Changed, Kept, OpeningStock, Question
from asknown._query.evaluate.series import Derived
from asknown._query.evaluate.windows import over_windows
from asknown._query.fetch.axis import is_real
from asknown._query.fetch.cells import UNOBSERVED
from asknown._query.fetch.points import Points
from asknown._query.values import Values, aligned, blank, is_null, picked
from asknown._time.times import Array


@dataclass(eq=False)
class Observed(Derived):
    """It is null past an entity's last observation, where a window or a lag would still reach back to one."""

    def _values(self, points: Points) -> Values:
        return blank(self.operand.values(points), points.period > UNOBSERVED // 2)


@dataclass(eq=False)
class GapsFilled(Derived):
    """A null is filled only if its period is missing, and not if it comes of arithmetic or of a lag."""

    def _values(self, points: Points) -> Values:
        filler = self._at_gaps(points, self._filler)
        return apply("fill_null", [self.operand.values(points), filler], [self.operand.type, self.type])

    def _filler(self, gaps: Points) -> Values:
        raise NotImplementedError

    def _at_gaps(self, points: Points, read: Callable[[Points], Values]) -> Values:
        """What `read` gives at the missing periods, and null at the others."""
        null, kept = aligned(is_null(self.operand.values(points)), self.operand.ask(Kept(), points))
        gaps, places = np.flatnonzero(null & ~kept), np.full(len(null), np.nan)
        places[gaps] = np.arange(len(gaps))
        return picked(read(points.take(gaps + len(points) - len(null))), places)


@dataclass(eq=False)
class FilledWith(GapsFilled):
    """A missing period counts as this value."""

    constant: Constant

    def _filler(self, gaps: Points) -> Values:
        return self.constant.values(gaps)


@dataclass(eq=False)
class FilledForward(GapsFilled):
    """The entity's last value goes on."""

    def _filler(self, gaps: Points) -> Values:
        return self.operand.values(self._last(gaps))

    def _last(self, gaps: Points) -> Points:
        return self.operand.newest(gaps.readings, np.minimum(gaps.period, UNOBSERVED // 2))

    def _ask(self, question: Question, points: Points) -> Array:
        answer = self.operand.ask(question, points)
        if not isinstance(question, Changed):
            return answer

        def changed(gaps: Points) -> Array:
            # The last value may have become so only when a later one was withdrawn, so those count too.
            last, readings = self._last(gaps).period, gaps.readings
            end = self.axis.nearest(readings, np.minimum(gaps.period, UNOBSERVED // 2), -1)
            length = np.where(is_real(last), self.axis.count(readings, last, end) + 1, 0)
            reads = [lambda windows: windows.asked(question).answer()]
            return over_windows(self.operand, Points(readings, end), length, 0, reads, causal=False)[0]

        return np.fmax(*aligned(answer, self._at_gaps(points, changed)))


@dataclass(eq=False)
class FilledWithNewest(GapsFilled):
    """An entity that stops never gives its last periods their nth release, so their newest one stands in."""

    def _filler(self, gaps: Points) -> Values:
        newest = gaps.readings.take(np.arange(len(gaps)))
        newest.hindsight = True
        values = self.operand.values(Points(newest, gaps.period))
        return blank(values, gaps.period <= self.operand.ask(OpeningStock(self.axis.calendar), gaps))
