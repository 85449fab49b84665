"""A period counted from the decision's own, as known at the decision."""

from __future__ import annotations

from dataclasses import dataclass

from asknown._model.nodes import Call
from asknown._query.axis import is_real
from asknown._query.binder import Binder
from asknown._query.points import Points
from asknown._query.terms import Block, Picked, Term
from asknown._query.values import Values, blank


def bind(binder: Binder, node: Call, offset: int) -> Term:
    series = binder.periodic(node)
    return At(series.type, series.sources, series, offset)


@dataclass(eq=False)
class At(Picked):
    offset: int

    def points(self, block: Block) -> Points:
        return self.series.axis.step(self.series.axis.own(block.decision), self.offset)

    def _values(self, block: Block) -> Values:
        return blank(super()._values(block), ~is_real(self.series.axis.own(block.decision).period))
