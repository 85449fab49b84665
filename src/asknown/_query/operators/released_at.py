"""When the value that is picked was published."""

import numpy as np

from asknown._model.nodes import Call
from asknown._query.bind.binder import Binder
from asknown._query.evaluate.questions import Changed, HasValue
from asknown._query.evaluate.terms import Block, Term, Timing
from asknown._query.fetch.points import Points
from asknown._time.times import Array


def bind(binder: Binder, node: Call) -> Term:
    picked = binder.picked(node)
    return ReleasedAt("timestamp" if picked.by_instant else "date", picked.sources, picked)


class ReleasedAt(Timing):
    def _has_time(self, points: Points) -> Array:
        """A period that was filled in has no release."""
        return super()._has_time(points) & self.picked.series.ask(HasValue(), points)

    def _times(self, block: Block, points: Points, unknown: Array) -> Array:
        released = self.picked.series.ask(Changed(self.by_instant, whole=False), points)
        return np.where(unknown, 0, released).astype(np.int64 if self.by_instant else np.int32)
