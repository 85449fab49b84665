"""The value at the anchor: the newest period known at the decision."""

from dataclasses import dataclass

import numpy as np

from asknown._model.nodes import Node
from asknown._query.bind.binder import Binder, require_dates
from asknown._query.evaluate.events import EventWindow, Span, pick_event
from asknown._query.evaluate.series import Series
from asknown._query.evaluate.statistics import Statistic
from asknown._query.evaluate.terms import Block, Picked, Term
from asknown._query.fetch.cells import NO_PERIOD
from asknown._query.fetch.points import Points
from asknown._query.fetch.states import by_vintage
from asknown._query.values import RunLength, Runs, concatenate
from asknown._storage.arrays import starts
from asknown._time.calendar import elapsed
from asknown._time.duration import Duration
from asknown._time.times import Array


def bind(binder: Binder, node: Node, max_age: Duration | None) -> Term:
    """The node is a call of `latest`, or a series that stands for its latest value."""
    node = node if node.shape == "series" else node.operands[0]
    series = binder.series(node)
    if series.axis.frequency == "events":
        return pick_event(series, newest=True, max_age=max_age)
    if max_age is not None:
        require_dates(node, series)
    return Latest(series.type, series.sources, series, max_age)


def within_age(existence: Series, max_age: Duration) -> Term:
    """A term that is positive while the entity's newest period, or event, is at most this old."""
    if existence.axis.frequency == "events":
        span, count = Span(max_age), Statistic("count")
        return EventWindow("float", existence.sources, existence, span, count, needs_whole_window=False)
    return Latest("boolean", existence.sources, existence, max_age)


@dataclass(eq=False)
class Latest(Picked):
    max_age: Duration | None

    def points(self, block: Block) -> Points:
        anchor = self.series.anchor(block.decision)
        if self.max_age is None:
            return anchor
        return Points(block.decision, np.where(self._is_stale(block, anchor, None), NO_PERIOD, anchor.period))

    def _is_stale(self, block: Block, anchor: Points, runs: Runs | None) -> Array:
        assert self.max_age is not None
        calendar = self.series.axis.calendar
        expires = calendar.add(calendar.end(anchor.period), self.max_age)
        return RunLength(expires, runs).decoded() < elapsed(block.decision.decision(calendar))

    def lookup(self, block: Block) -> tuple[Points, Runs | None]:
        """Neighbouring decisions are evaluated once if nothing was released between them."""
        if not self._follows_releases(block):
            return super().lookup(block)
        readings, runs = block.states(by_vintage, block.decision, self.series)
        return self.series.anchor(readings), runs

    def _follows_releases(self, block: Block) -> bool:
        return self.series.causal and not self.series.is_filled and not block.cutoff.hindsight

    def _encoded(self, block: Block) -> RunLength:
        found = super()._encoded(block)
        if self.max_age is None or not self._follows_releases(block):
            return found
        anchor, runs = self.lookup(block)
        nowhere = Points(anchor.readings.take(np.zeros(1, np.int64)), np.array([NO_PERIOD]))
        values = concatenate([found.values, self.series.values(nowhere)], self.type)
        place = np.arange(len(block)) if runs is None else runs.ids.copy()
        place[self._is_stale(block, anchor, runs)] = len(anchor)
        changes = starts([place], len(place))
        return RunLength(values.take(place.compress(changes)), Runs(changes))
