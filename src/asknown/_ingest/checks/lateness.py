"""Holds an event log to its `reported_within`, on which a label relies to say that nothing happened."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from asknown._ingest.received import ROW
from asknown._ingest.reconcile import Comparison
from asknown._ingest.statements import NONE, PLAIN, Rules
from asknown._model.spec import Spec
from asknown._storage.arrays import starts
from asknown._storage.columns import integers
from asknown._time.duration import DAY, HOUR, Duration, duration
from asknown._time.times import Array
from asknown.errors import InputError


class Late(NamedTuple):
    """The late events of one range of entities."""

    hours: int
    """The least `reported_within` that they would all keep."""
    events: int
    row: int
    """The source's row for the latest of them."""


@dataclass(frozen=True)
class Lateness:
    spec: Spec
    opening: int
    """The log's first release. What that holds is opening stock, and is never late."""

    def measure(self, comparison: Comparison) -> Late | None:
        """Only an event's first release counts, and only if this batch brings it."""
        rows, spec = comparison.winners.rows, self.spec
        first = np.flatnonzero(rows.starts_cell if rows.live.all() else rows.live)
        if not rows.live.all():
            first = first[starts([rows.cell[first]], len(first))]
        brought = (rows.origin >= PLAIN) & ((comparison.winners.twin == NONE) | comparison.winners.overrides)
        first = first[(brought & (rows.release > self.opening))[first]]
        if not len(first):
            return None
        times = rows.table["observed_at"]
        period = spec.calendar.period_of(integers(times if len(first) == len(rows) else times.take(first)))
        ends, release = spec.calendar.end(period), rows.release[first]
        late = release > self._deadline(ends, duration(spec.reported_within or ""))
        if not late.any() or not (late := late & (spec.calendar.start(period) >= spec.begins)).any():
            return None
        first, ends, release = first[late], ends[late], release[late]
        delay = (release - self._deadline(ends, duration("0s"))) * (DAY if spec.clock.by_day else 1)
        hours = max(int(delay.max()) // HOUR - 1, 1)  # a change of clocks can make a day an hour longer
        while (release > self._deadline(ends, _rounded(hours))).any():
            hours += 1
        return Late(hours, len(first), rows.table[ROW][int(first[np.argmax(delay)])].as_py())

    def refuse(self, found: Sequence[Late], name: str, rules: Rules) -> None:
        if not found:
            return
        worst, events = max(found), sum(late.events for late in found)
        longest = _rounded(worst.hours, whole_days=self.spec.clock.by_day).text
        raise InputError(
            f"{events:,} of these events reach {name!r} later than its reported_within="
            f"{self.spec.reported_within!r} allows. The longest delay is {longest}, in {rules.locate(worst.row)}. "
            "Labels would say that nothing happened while such events were still to come. Pass "
            f"reported_within={longest!r}, so that labels wait for them, or late='accept' to load them as they are."
        )

    def _deadline(self, ends: Array, within: Duration) -> Array:
        """The last release at which events are on time. One at midnight belongs to the day that it begins."""
        calendar, clock = self.spec.calendar, self.spec.clock
        return clock.release_by(calendar.add(ends, within) + (calendar.stamped and clock.by_day), calendar)


def _rounded(hours: int, *, whole_days: bool = False) -> Duration:
    return duration(f"{-(-hours // 24)}d" if whole_days or hours > 48 else f"{hours}h")
