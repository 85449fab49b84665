"""Only the events, observations or values for which a condition holds."""

from typing import Any

import numpy as np

from asknown._model.nodes import Call, Node
from asknown._query.bind.binder import Binder
from asknown._query.bind.elementwise import Operation, series_of
from asknown._query.evaluate.filtered import passes, shared
from asknown._query.evaluate.questions import HasValue, NextRelease, Question
from asknown._query.evaluate.series import Derived, Series, retreat
from asknown._query.evaluate.terms import Combined, Term
from asknown._query.fetch.axis import Periods
from asknown._query.fetch.points import Points
from asknown._query.fetch.readings import Readings, sources_of
from asknown._query.fetch.vintages import next_vintage
from asknown._query.values import Values, aligned
from asknown._time.times import Array
from asknown.errors import InputError


def bind(binder: Binder, node: Call, condition: Node) -> Series | Term:
    operands: tuple[Any, ...] = tuple(
        map(binder.series if node.shape == "series" else binder.term, node.operands)
    )
    if operands[1].type != "boolean":
        raise InputError(
            f"{node}: a condition is true or false, and {condition} is {operands[1].type}. "
            f"Compare it, as in .filter({condition} > 0)."
        )
    if node.shape != "series":
        return Combined(operands[0].type, sources_of(operands), "filter", operands, ())
    masked = series_of(node, Operation(operands[0].type, "filter", operands, ()), binder.surveys)
    if isinstance(masked.axis, Periods):
        return masked
    return Remaining.of(masked, axis=shared([masked.axis], operands[1]), offsets=1)


class Remaining(Derived):
    """With no calendar, what does not pass is left out, and so cannot be the anchor."""

    def newest(self, readings: Readings, upper: Array | None) -> Points:
        def passing(points: Points) -> Array:
            return self.axis.nearest(points.readings, points.period, -1)

        return retreat(self.operand.newest(readings, upper), self.operand.newest, passing)

    def _values(self, points: Points) -> Values:
        return self.operand.values(points)

    def _ask(self, question: Question, points: Points) -> Array:
        if isinstance(
            question, NextRelease
        ):  # The condition may read other periods, so any release can change it.
            cursor = points.readings.cursor(source := self.sources[0])
            return np.maximum(next_vintage(cursor), cursor.cells.born.take(points.cell(source)))
        answer = self.operand.ask(question, points)
        return (
            np.logical_and(*aligned(answer, passes(self.axis, points)))
            if isinstance(question, HasValue)
            else answer
        )
