"""Each period's value as computed in the nth vintage to hold it."""

from dataclasses import dataclass

import numpy as np

from asknown._model.nodes import Call
from asknown._query.bind.binder import Binder
from asknown._query.evaluate.questions import (
    AnyValue,
    Changed,
    HasValue,
    Kept,
    NextRelease,
    Question,
    Resolved,
    Settling,
)
from asknown._query.evaluate.series import Derived, Series, retreat
from asknown._query.fetch.cells import NO_PERIOD
from asknown._query.fetch.points import Points
from asknown._query.fetch.readings import Readings, Selection
from asknown._query.fetch.vintages import Vintages
from asknown._query.values import Values, aligned, blank
from asknown._storage.snapshots import NEVER
from asknown._time.times import Array
from asknown.errors import InputError


def bind(binder: Binder, node: Call, n: int, mix_vintages: bool | None) -> Series:
    operand = binder.periodic(node)
    if len(operand.sources) > 1:
        raise InputError(
            f"{node} reads several series, each with vintages of its own. "
            "Apply .nth_release() to each, and then combine them."
        )
    binder.columns[operand.sources[0].dataset] = None
    return NthRelease.of(operand, n, causal=False)


@dataclass(eq=False)
class NthRelease(Derived):
    n: int

    @property
    def source(self) -> Selection:
        return self.sources[0]

    def vintage(self, points: Points) -> Array:
        """The release time of each period's nth vintage, or NEVER if the reader cannot see one."""
        return points.remembered((self, "vintage"), lambda: self._vintage(points))

    def newest(self, readings: Readings, upper: Array | None) -> Points:
        def next_upper(points: Points) -> Array:
            cursor, stored = points.readings.cursor(self.source), self.source.dataset.spec.calendar
            is_history = cursor.floor(stored.last_inside(self.axis.calendar, points.period)) < cursor.low
            is_history |= ~self.operand.is_past_opening(points)
            return np.where(is_history, NO_PERIOD, points.period - (self.vintage(points) == NEVER))

        return retreat(self.operand.newest(readings, upper), self.operand.newest, next_upper)

    def _vintage(self, points: Points) -> Array:
        """Goes from one release of the period to the next, counting the vintages that held it between."""
        vintages = Vintages.of(points.readings.cursor(self.source).cells)
        found = np.full(len(points), NEVER)
        seeking = np.flatnonzero(self.operand.is_past_opening(points))
        wanted = np.full(len(seeking), self.n)
        since = np.full(len(seeking), -points.readings.cursor(self.source).cells.never)
        while len(seeking):
            readings = points.readings.take(seeking)
            cursor = readings.cursor(self.source)
            then = Points(readings.in_vintage(self.source, since), points.period[seeking])
            until = self.operand.ask(NextRelease(), then).astype(np.int64)
            held = np.flatnonzero(self.operand.ask(HasValue(), then))
            before = vintages.count(cursor.entity[held], since[held] - 1)
            rank = before + wanted[held] - 1
            wanted[held] -= (
                vintages.count(cursor.entity[held], np.minimum(until - 1, cursor.time)[held]) - before
            )
            done = wanted[held] <= 0
            found[seeking[held[done]]] = vintages.time(cursor.entity[held[done]], rank[done])
            more = (wanted > 0) & (until <= cursor.time)
            seeking, wanted, since = seeking[more], wanted[more], until[more]
        return found

    def _values(self, points: Points) -> Values:
        if points.readings.hindsight:
            return self.operand.values(points)
        vintage = self.vintage(points)
        then = Points(points.readings.in_vintage(self.source, vintage), points.period)
        return blank(self.operand.values(then), vintage == NEVER)

    def _ask(self, question: Question, points: Points) -> Array:
        if isinstance(question, AnyValue) and not points.readings.hindsight:
            return self.vintage(points) < NEVER
        if isinstance(question, Kept):
            return self.operand.ask(question, points) & (self.vintage(points) < NEVER)
        if not (isinstance(question, Changed) and question.dates_vintages):
            return self.operand.ask(question, points)
        is_out = self.vintage(points) < NEVER
        published = question.stamp(self.source.dataset, np.where(is_out, self.vintage(points), -np.inf))
        if not isinstance(question, Resolved):
            return published
        will_come = self.operand.ask(HasValue(), points) & self.operand.is_past_opening(points)
        is_out, published, will_come, settled, resolved = aligned(
            is_out,
            published,
            will_come,
            self.operand.ask(Settling(question.as_instant, is_patient=question.is_patient), points),
            self.operand.ask(question, points),
        )
        return np.where(
            is_out,
            np.maximum(published, settled),
            np.where(will_come & question.is_patient, np.inf, resolved),
        )
