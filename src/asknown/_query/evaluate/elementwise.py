"""Series whose value in a period needs only their operands' values in that period."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from typing import Any

import numpy as np
import pyarrow as pa

from asknown._query.evaluate.operations import apply
from asknown._query.evaluate.questions import Changed, Question
from asknown._query.evaluate.series import Derived, Series, retreat
from asknown._query.fetch.axis import Axis, is_real
from asknown._query.fetch.cells import NO_PERIOD
from asknown._query.fetch.points import Points
from asknown._query.fetch.readings import Readings, sources_of
from asknown._query.values import (
    ARROW_TYPES,
    LARGEST_EXACT,
    NUMERIC,
    Values,
    aligned,
)
from asknown._time.times import Array


@dataclass(frozen=True)
class Constant:
    type: str
    value: Any

    def values(self, where: Any) -> Values:
        if self.type in NUMERIC and (self.type == "float" or abs(self.value) <= LARGEST_EXACT):
            return np.broadcast_to(np.float64(self.value), len(where))
        return pa.repeat(pa.scalar(self.value, ARROW_TYPES[self.type]), len(where))


@dataclass(eq=False)
class Elementwise(Series):
    """An operator applied to its operands' values in each period."""

    operator: str
    operands: tuple[Series | Constant, ...]
    arguments: tuple[Any, ...]
    anchors: tuple[Series, ...]
    """The operands that must keep a period for it to be the anchor."""

    @classmethod
    def of(
        cls,
        kind: str,
        axis: Axis,
        operator: str,
        operands: Sequence[Series | Constant],
        arguments: Sequence[Any] = (),
        anchors: Sequence[Series] = (),
    ) -> Elementwise:
        """An operand on another axis does its own looking back, so its offsets are not this series'."""
        parts = [operand for operand in operands if isinstance(operand, Series)]
        anchors = tuple(anchors or parts)
        return cls(
            kind,
            axis,
            sources_of(parts),
            operator,
            tuple(operands),
            tuple(arguments),
            anchors,
            causal=all(part.causal for part in parts),
            offsets=reduce(or_, (part.offsets for part in parts if part.axis == axis), 1),
            costly=any(part.costly for part in parts),
            is_filled=all(part.is_filled for part in anchors),
        )

    def newest(self, readings: Readings, upper: Array | None) -> Points:
        first, *others = self.anchors
        found = first.anchor(readings) if upper is None else first.newest(readings, upper)
        if not others or (upper is None and all(other.anchor(readings) is found for other in others)):
            return found

        def next_upper(points: Points) -> Array:
            return reduce(
                np.minimum, (other.newest(points.readings, points.period).period for other in others)
            )

        return retreat(found, first.newest, next_upper)

    def _values(self, points: Points) -> Values:
        operands = [operand.values(points) for operand in self.operands]
        return apply(self.operator, operands, [operand.type for operand in self.operands], self.arguments)

    def _ask(self, question: Question, points: Points) -> Array:
        answers = [anchor.ask(question, points) for anchor in self.anchors]
        if (asked := question.of_filled) is not None:
            filled = (part for part in self.operands if isinstance(part, Series) and part not in self.anchors)
            answers += [part.ask(asked, points) for part in filled]
        return reduce(question.combine, aligned(*answers))


@dataclass(eq=False)
class OnOwnDates(Derived):
    """An irregular series that is read at another's dates. At those that it lacks, it has no period."""

    def _values(self, points: Points) -> Values:
        return self.operand.values(self._own(points))

    def _ask(self, question: Question, points: Points) -> Array:
        answer = self.operand.ask(question, self._own(points))
        if not isinstance(question, Changed):
            return answer
        return np.maximum(*aligned(answer, self.operand.ask(replace(question, whole=False), points)))

    def _own(self, points: Points) -> Points:
        def compute() -> Points:
            is_own = self.axis.nearest(points.readings, points.period, -1) == points.period
            return Points(
                points.readings, np.where(is_own | ~is_real(points.period), points.period, NO_PERIOD)
            )

        return points.remembered(("own dates", self.axis), compute)
