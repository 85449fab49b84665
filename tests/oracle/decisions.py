"""Features and labels for one decision."""

from dataclasses import dataclass
from datetime import date, datetime

from . import windows
from .labels import Outcome, has_loose_time
from .periods import AFTER, BEFORE, is_calendar, shown
from .series import Pending, Reading
from .summaries import Window
from .trees import (
    ELEMENTWISE,
    LOOK_AHEAD,
    columns,
    elementwise,
    looks_ahead,
    method,
    nodes,
    operands,
)

PER_DECISION = {
    "latest",
    "first",
    "at",
    "observed_at",
    "released_at",
    "age",
    "restated",
    "as_known",
    *LOOK_AHEAD,
}
SOME_TIME = "some time"  # a known_at that only its law pins down


def reads_at_the_decision(label):
    """Whether a label has a term that does not look ahead."""
    if method(label) in LOOK_AHEAD:
        return False
    return label[0] == "col" or any(reads_at_the_decision(operand) for operand in operands(label))


@dataclass
class Decision:
    datasets: dict
    keys: dict
    at: date | datetime
    cutoff: date | datetime | None

    def __post_init__(self):
        cutoff = (self.cutoff,) if self.cutoff else ()
        self.then = Reading(self.datasets, self.keys, (self.at, *cutoff))
        self.in_the_end = Reading(self.datasets, self.keys, cutoff, outcomes_only=True)

    def feature(self, tree):
        return self._term(tree)[0]

    def label(self, tree):
        """The label and its known_at."""
        try:
            value, moments = self._term(tree)
        except Pending:
            return None, None
        if value is None:
            return None, None
        datasets = [self.then.dataset(col) for col in columns(tree)]
        if len({d.dated_by for d in datasets}) > 1 or not all(is_calendar(d.frequency) for d in datasets):
            return value, SOME_TIME
        if has_loose_time(tree):
            return value, SOME_TIME
        return value, max(filter(None, moments))

    def _is_event_window(self, tree):
        return tree[0] in ("rolling", "window", *LOOK_AHEAD) and self.then.frequency(tree) == "events"

    def _is_series(self, tree):
        return bool(columns(tree)) and not any(
            node[0] in PER_DECISION or self._is_event_window(node) for node in nodes(tree)
        )

    def _term(self, tree):
        """A value, and the moments that it depends on."""
        if self._is_series(tree):
            return self._term(("latest", tree, None))
        if tree[0] == "time_until":
            return self._time_until(("any_within", *tree[1:]))
        if tree[0] == "as_known":
            return self._term(tree[1])
        if tree[0] == "restated":
            return self._restated(tree[1])
        if tree[0] == "coalesce":  # a stand-in is waited for only where it is used
            value, moments = self._term(tree[1])
            if value is not None:
                return value, moments
        if tree[0] in ELEMENTWISE:
            terms = [self._term(operand) for operand in operands(tree)]
            return elementwise(tree, [value for value, _ in terms]), [at for _, ats in terms for at in ats]
        if self._is_event_window(tree):
            return self._events(tree), []
        if self.then.frequency(tree) == "events":
            return windows.picked_event(self.then, tree, self.at), []
        return Outcome(self.in_the_end, tree, self.at).answer() if looks_ahead(tree) else self._as_known(tree)

    def _anchor(self, series, max_age=None):
        reading, dataset = self.then, self.then.dataset(series)
        for period in reading.candidates(series, self.at):
            if reading.holds(series, period):
                stale = max_age and dataset.reach(self.at) > dataset.add(reading.end(series, period), max_age)
                return None if stale else period
        return None

    def _time_until(self, tree):
        """The time to the first true, or the whole horizon. Something dated by day takes until that day's end."""
        (happened, moments), (_, series, horizon, *_), reading = self._term(tree), tree, self.in_the_end
        if happened is None or isinstance(horizon, int):
            first = Outcome(reading, tree, self.at).trues()[0][0] if happened else horizon
            return None if happened is None else first, moments
        dataset = reading.dataset(series)
        start = dataset.reach(self.at)
        end = dataset.add(start, horizon)
        if reading.frequency(series) == "events":
            rows = [row for _, row in windows.events(reading, tree, self.at, start, end, None)]
            times = [windows.happened(dataset, row) for row in rows if windows.of_event(reading, series, row)]
        else:
            times = [period for _, period in Outcome(reading, tree, self.at).trues() if period != AFTER]
        return dataset.between(start, min([end, *map(dataset.end, times)])), moments

    def _picked(self, tree):
        method, series, *arguments = tree
        if method != "at":
            return self._anchor(series, *arguments) or BEFORE
        own = self.then.own_period(series, self.at)
        return own and self.then.step(series, own, *arguments)

    def _restated(self, pick):
        """The period that was picked at the decision, with its value at the cutoff."""
        series, period = pick[1], self._picked(pick) or BEFORE
        now = Reading(self.datasets, self.keys, self.in_the_end.limits)
        stands = is_calendar(now.frequency(series)) or period in now.observations(series)
        moments = now.changes(series, period, lags=True) + self._as_known(pick)[1]
        return now.value(series, period if stands else BEFORE), moments

    def _as_known(self, tree):
        method, series, *_ = tree
        reading = self.then
        if (period := self._picked(tree)) is None:
            return None, []
        if method in ("latest", "at"):
            return reading.value(series, period), reading.changes(series, period, lags=True)
        if period == BEFORE:
            return None, []
        if method == "observed_at":
            return shown(reading.frequency(series), period), []
        if method == "age":
            dataset = reading.dataset(series)
            ended, now = reading.end(series, period), dataset.reach(self.at)
            is_by_day = is_calendar(frequency := reading.frequency(series)) and frequency != "h"
            return now - ended if is_by_day else dataset.between(ended, now), []
        changes = filter(None, reading.changes(series, period, lags=False))
        return max(changes) if reading.has(series, period) else None, []

    def _events(self, tree):
        if tree[0] != "window":
            window = Window(
                "rolling" if tree[0] == "rolling" else "within",
                tree[2],
                tree[4 if tree[0] == "rolling" else 3],
            )
            if tree[0] == "any_within":
                found = self._events(("window", tree[1], window._replace(statistic="sum")))
                return None if found is None else found > 0
            return self._events(("window", tree[1], window))
        if not looks_ahead(tree):
            return windows.event_window(self.then, tree, self.at)
        if not windows.is_complete(self.in_the_end, tree, self.at):
            raise Pending
        return windows.event_window(self.in_the_end, tree, self.at)
