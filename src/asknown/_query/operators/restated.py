"""Label term: the period that is picked at the decision, with its value from the label's vintage."""

from dataclasses import dataclass

import numpy as np

from asknown._model.nodes import Call
from asknown._query.bind.binder import Binder, require_periods
from asknown._query.evaluate.questions import Changed
from asknown._query.evaluate.terms import Block, Picked, Term
from asknown._query.fetch.points import Points
from asknown._time.times import Array


def bind(binder: Binder, node: Call) -> Term:
    picked = binder.picked(node)
    require_periods(node, picked.series)
    return Restated(picked.type, picked.sources, picked.series, picked, says_vintage=True)


@dataclass(eq=False)
class Restated(Picked):
    picked: Picked

    def points(self, block: Block) -> Points:
        return self.picked.points(block)

    def lookup(self, block: Block) -> tuple[Points, None]:
        return self._at_cutoff(block, self.points(block)), None

    def known(self, block: Block, as_instant: bool) -> Array:
        changed = self.series.ask(Changed(as_instant), Points(block.cutoff, self.points(block).period))
        return np.maximum(self.picked.known(block, as_instant), changed)
