"""The value at the anchor: the newest period known at the decision."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from asknown._model.nodes import Call, Node
from asknown._query.binder import Binder, require_dates, require_periods
from asknown._query.cells import NO_PERIOD
from asknown._query.points import Points
from asknown._query.states import by_vintage
from asknown._query.terms import Block, Picked, Term
from asknown._query.values import Repeats, Thin, concatenate
from asknown._storage.arrays import starts
from asknown._time.calendar import elapsed
from asknown._time.duration import Duration
from asknown._time.times import Array


def bind(binder: Binder, node: Call, max_age: Duration | None) -> Term:
    return of(binder, node.operand, max_age)


def of(binder: Binder, node: Node, max_age: Duration | None) -> Term:
    series = binder.series(node)
    require_periods(node, series)
    if max_age is not None:
        require_dates(node, series)
    return Latest(series.type, series.sources, series, max_age)


@dataclass(eq=False)
class Latest(Picked):
    max_age: Duration | None

    def points(self, block: Block) -> Points:
        anchor = self.series.anchor(block.decision)
        if self.max_age is None:
            return anchor
        return Points(block.decision, np.where(self._is_stale(block, anchor, None), NO_PERIOD, anchor.period))

    def _is_stale(self, block: Block, anchor: Points, repeats: Repeats | None) -> Array:
        assert self.max_age is not None
        calendar = self.series.axis.calendar
        expires = calendar.add(calendar.end(anchor.period), self.max_age)
        return Thin(expires, repeats).spread() < elapsed(block.decision.decision(calendar))

    def _thin_values(self, block: Block) -> Thin:
        if block.cutoff.hindsight or not self.series.steady:
            return super()._thin_values(block)
        readings, repeats = block.states(by_vintage, block.decision, self.series)
        anchor = self.series.anchor(readings)
        thin = Thin(self.series.values(anchor), repeats)
        if self.max_age is None:
            return thin
        nowhere = Points(readings.take(np.zeros(1, np.int64)), np.array([NO_PERIOD]))
        values = concatenate([thin.values, self.series.values(nowhere)], self.type)
        place = np.arange(len(block)) if repeats is None else repeats.place.copy()
        place[self._is_stale(block, anchor, repeats)] = len(anchor)
        opens = starts([place], len(place))
        return Thin(values.take(place.compress(opens)), Repeats(opens))
