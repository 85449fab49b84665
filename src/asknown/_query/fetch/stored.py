"""One column of one source, looked up at points."""

from typing import NamedTuple

import numpy as np

from asknown._query.fetch.points import AtRows, Points
from asknown._query.fetch.readings import Readings, Selection
from asknown._query.values import Mask, PeriodNumbers, Values
from asknown._time.times import Array

_COMPARED_ANCHORS = 8


class StoredColumn(NamedTuple):
    """A column of a source. One with no name is true for each observation, record or event."""

    source: Selection
    name: str | None

    @property
    def witness(self) -> str | None:
        """The column that must have a value for a period to count. A record counts even with nulls."""
        return None if self.source.dataset.spec.frequency == "records" else self.name

    def has_value(self, points: Points) -> Mask:
        return points.readings.cursor(self.source).cells.holds(self.witness, points.row(self.source))

    def values(self, points: Points) -> Values:
        if self.name is None:
            return np.where(self.has_value(points), 1.0, np.nan)
        return points.readings.cursor(self.source).cells.values(self.name, points.row(self.source))

    def newest(self, readings: Readings, upper: PeriodNumbers | None) -> Points:
        """Finds the newest period with a value, up to `upper` or, without that, up to the decision's period."""
        cursor = readings.cursor(self.source)
        if upper is not None:
            return AtRows(readings, self.source, cursor.newest(self.witness, upper))
        key = "anchor", self.source, cursor.cells.pattern(self.witness)
        return readings.remembered(key, lambda: self._anchor(readings))

    def _anchor(self, readings: Readings) -> Points:
        """Columns that turn out to have the same anchors share every lookup that starts from them."""
        source, cursor = self.source, readings.cursor(self.source)

        def begun() -> Array:
            row = readings.frontier(source)
            if readings.by_decision and not cursor.cells.runs_ahead:
                return row
            return cursor.up_to(readings.own_period(source.dataset.spec.calendar), row)

        row = cursor.valued(self.witness, readings.remembered(("begun", source), begun))
        known: list[Points] = readings.remembered(("anchors", source), list)
        for points in known:
            if np.array_equal(points.row(source), row):
                return points
        known[:] = AtRows(readings, source, row), *known[:_COMPARED_ANCHORS]
        return known[0]
