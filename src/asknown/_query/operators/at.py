"""A period counted from the decision's own, as known at the decision."""

from dataclasses import dataclass

from asknown._model.nodes import Call
from asknown._query.bind.binder import Binder
from asknown._query.evaluate.terms import Block, Picked, Term
from asknown._query.fetch.axis import is_real
from asknown._query.fetch.points import Points
from asknown._query.values import RunLength, blank


def bind(binder: Binder, node: Call, offset: int) -> Term:
    series = binder.periodic(node)
    return At(series.type, series.sources, series, offset)


@dataclass(eq=False)
class At(Picked):
    offset: int

    def points(self, block: Block) -> Points:
        return self.series.axis.step(self.series.axis.own(block.decision), self.offset)

    def _encoded(self, block: Block) -> RunLength:
        has_no_period = ~is_real(self.series.axis.own(block.decision).period)
        return RunLength(blank(super()._encoded(block).values, has_no_period))
