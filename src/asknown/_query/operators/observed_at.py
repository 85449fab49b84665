"""The period that is picked."""

from __future__ import annotations

from asknown._model.nodes import Call
from asknown._query.bind.binder import Binder, require_dates
from asknown._query.evaluate.terms import Block, Term, Timing
from asknown._query.fetch.points import Points
from asknown._time.times import Array


def bind(binder: Binder, node: Call) -> Term:
    picked = binder.picked(node)
    require_dates(node, picked.series)
    return ObservedAt("timestamp" if picked.series.axis.calendar.stamped else "date", picked.sources, picked)


class ObservedAt(Timing):
    def _times(self, block: Block, points: Points, unknown: Array) -> Array:
        return self.picked.series.axis.calendar.shown(points.period)
