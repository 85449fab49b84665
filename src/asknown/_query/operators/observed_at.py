"""The period that is picked, or that a label is about."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from asknown._model.nodes import Call
from asknown._query.bind.binder import Binder, require_dates
from asknown._query.evaluate.labels import Outcome
from asknown._query.evaluate.terms import Block, Term, Timing, leaves
from asknown._query.fetch.axis import Observations, is_real
from asknown._query.fetch.points import Points
from asknown._query.fetch.readings import sources_of
from asknown._query.values import Values, to_arrow
from asknown._time.times import Array
from asknown.errors import InputError


def bind(binder: Binder, node: Call) -> Term:
    if node.shape == "label":
        return _of_label(node, binder.term(node.operand))
    picked = binder.picked(node)
    require_dates(node, picked.series)
    return ObservedAt("timestamp" if picked.series.axis.calendar.stamped else "date", picked.sources, picked)


def _of_label(node: Call, label: Term) -> Term:
    outcomes = tuple(leaf for leaf in leaves(label) if isinstance(leaf, Outcome))
    if len(stamped := {outcome.grain.stamped for outcome in outcomes}) != 1:
        raise InputError(
            f"{node}: this label is about no one kind of period. Apply .observed_at() to an exact(), within() "
            "or any_within() of a series that has periods."
        )
    for outcome in outcomes:
        require_dates(node, outcome.series)
    return LabelPeriod("timestamp" if stamped.pop() else "date", sources_of(outcomes), outcomes)


@dataclass(eq=False)
class LabelPeriod(Term):
    """On a calendar it follows from the decision alone, so it is there while the label is still pending."""

    outcomes: tuple[Outcome, ...]

    def known(self, block: Block, as_instant: bool) -> Array:
        counted = (each for each in self.outcomes if isinstance(each.series.axis, Observations))
        return reduce(
            np.maximum, (each.known(block, as_instant) for each in counted), np.full(len(block), -np.inf)
        )

    def _values(self, block: Block) -> Values:
        targets = ((outcome.grain, outcome.target(block)) for outcome in self.outcomes)
        shown = (np.where(is_real(period), calendar.shown(period), np.nan) for calendar, period in targets)
        return to_arrow(reduce(np.maximum, shown), self.type)


class ObservedAt(Timing):
    def _times(self, block: Block, points: Points, unknown: Array) -> Array:
        return self.picked.series.axis.calendar.shown(points.period)
