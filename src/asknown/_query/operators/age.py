"""The time from the end of the period that is picked to the decision."""

from asknown._model.nodes import Call
from asknown._query.bind.binder import Binder, require_dates
from asknown._query.evaluate.terms import Block, Term, Timing
from asknown._query.fetch.points import Points
from asknown._time.calendar import elapsed
from asknown._time.times import Array


def bind(binder: Binder, node: Call) -> Term:
    picked = binder.picked(node)
    require_dates(node, picked.series)
    return Age("duration", picked.sources, picked)


class Age(Timing):
    def _times(self, block: Block, points: Points, unknown: Array) -> Array:
        calendar = self.picked.series.axis.calendar
        return elapsed(block.decision.decision(calendar)) - calendar.end(points.period)
