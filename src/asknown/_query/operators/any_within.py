"""Label: whether anything is true in the periods or, on events, the time after the decision."""

from dataclasses import dataclass

import numpy as np

from asknown._model.nodes import Call
from asknown._query.bind.binder import Binder
from asknown._query.bind.labels import is_on_events, label_parts, refuse_waiting
from asknown._query.bind.types import require_numbers
from asknown._query.evaluate.events import Span
from asknown._query.evaluate.labels import Within
from asknown._query.evaluate.series import Derived, Series
from asknown._query.evaluate.statistics import Statistic
from asknown._query.evaluate.terms import Term
from asknown._query.evaluate.windows import PeriodWindows
from asknown._query.fetch.points import Points
from asknown._query.values import Values, blank, numbers
from asknown._time.duration import Duration
from asknown.errors import InputError


def bind(binder: Binder, node: Call, horizon: int | Duration, **_: object) -> Term:
    require_numbers(node, binder.series(node.operand).type)
    if is_on_events(binder, node):
        assert isinstance(horizon, Duration)
        refuse_waiting(node)
        return binder.event_window(
            node, truth(node, binder.series(node.operand)), Span(horizon, True, node.options["closed"]), "any"
        )
    series, surveys = label_parts(binder, node)
    return AnyWithin("boolean", series.sources, truth(node, series), node, surveys, Statistic("any"))


def truth(node: Call, series: Series) -> Series:
    """The series, checked as it is read."""
    return Truth.of(series, str(node.operand), type="boolean")


@dataclass(eq=False)
class AnyWithin(Within):
    keeps_trues = True

    def _statistic(self, windows: PeriodWindows) -> Values:
        found = windows.statistic(self.statistic, 0)
        return (
            found if self.gaps == "false" else blank(found, (found == 0) & (windows.count() < windows.length))
        )


@dataclass(eq=False)
class Truth(Derived):
    """A series that must be true or false, or 1 or 0."""

    text: str

    def _values(self, points: Points) -> Values:
        values = numbers(self.operand.values(points))
        if self.operand.type != "boolean" and len(wrong := values[np.abs(values * (values - 1)) > 0]):
            raise InputError(
                f"This label takes booleans or 0/1, but {self.text} holds {wrong[0]:g}. "
                f"Compare it first, as in ({self.text} > 0).any_within(...)."
            )
        return values
