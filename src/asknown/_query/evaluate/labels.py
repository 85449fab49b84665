"""What the labels over periods share: which periods they read, when they are out, and which rows they lose."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import ClassVar, NamedTuple

import numpy as np

from asknown._model.nodes import Call
from asknown._query.evaluate.questions import Changed, Question, Resolved, Settling, first_release_from
from asknown._query.evaluate.series import Series
from asknown._query.evaluate.statistics import Statistic
from asknown._query.evaluate.terms import Block, Picked, Term
from asknown._query.evaluate.windows import PeriodWindows, over_windows
from asknown._query.fetch.axis import Observations, is_real
from asknown._query.fetch.cells import UNOBSERVED
from asknown._query.fetch.points import Points
from asknown._query.fetch.readings import Readings, Selection
from asknown._query.fetch.silences import in_silence, keeps_up, widest_extent
from asknown._query.fetch.states import by_period
from asknown._query.fetch.stored import StoredColumn
from asknown._query.fetch.survey import Extent, Survey
from asknown._query.values import RunLength, Runs, Values, blank, is_null
from asknown._time.calendar import Calendar, elapsed
from asknown._time.duration import Duration
from asknown._time.times import Array
from asknown.errors import InputError


class Span(NamedTuple):
    """How far each label looks ahead."""

    steps: int | Array
    """How many periods or observations after the decision's own."""
    through: Array
    """The period with whose end the horizon ends."""
    last: Array
    """The last period that had to be looked at to tell."""


@dataclass(eq=False)
class Outcome(Term):
    """A label that reads its series at the end of its horizon. A subclass reads all the periods up to there."""

    series: Series
    node: Call
    surveys: Mapping[Selection, Survey]

    keeps_trues: ClassVar[bool] = False
    """Whether a gap drops only the rows that would be false, so that even a short one biases the rest."""

    @property
    def horizon(self) -> int | Duration:
        """In periods, in observations, or as a length of time."""
        return self.node.arguments[0]

    @property
    def wait(self) -> Duration | None:
        """How long after the horizon's end every row waits."""
        return self.node.options["wait"]

    @property
    def gaps(self) -> str | float | None:
        """What the user says that a missing period means."""
        return self.node.options["gaps"]

    @property
    def counts_shared_dates(self) -> bool:
        """Whether its wait counts from the dates that most entities have. A later vintage may share others."""
        is_counted = isinstance(self.horizon, int) and isinstance(self.series.axis, Observations)
        return is_counted and self.wait is not None

    @property
    def grain(self) -> Calendar:
        return self.series.axis.calendar

    def known(self, block: Block, as_instant: bool) -> Array:
        return RunLength(self._outcome(block, as_instant)[1], self._states(block)[1]).decoded()

    def encoded_label(self, block: Block) -> tuple[RunLength, Array]:
        return self.encoded(block), self._outcome(block, self.by_instant)[1]

    def ask(self, question: Question, block: Block) -> Array:
        """A fact about the cells behind each label, and about those that it counted to find them."""
        own, runs = self._states(block)
        return RunLength(self._answer(own, question)[1], runs).decoded()

    def target(self, block: Block) -> Array:
        """The last period that each label reads."""
        own, runs = self._states(block)
        span = self._span(own)
        if isinstance(span.steps, int):
            return RunLength(self.series.axis.step(own, span.steps).period, runs).decoded()
        return RunLength(span.through, runs).decoded()

    def lost(self, block: Block) -> Array | None:
        """Which rows lack a period because their entity stopped, though the dataset has reached their horizon.

        It gives None if there are none. Clean data is cleared without a scan of the dataset.
        """
        own, runs = self._states(block)
        values, known = self._outcome(block, self.by_instant)
        rows = np.flatnonzero(is_null(values) | (known == np.inf))
        cursors, cutoff = (
            [own.readings.cursor(source).take(rows) for source in self.sources],
            own.readings.cutoff,
        )
        rows = rows[
            ~np.logical_and.reduce([keeps_up(c, cutoff.last_visible(c.cells.dataset)) for c in cursors])
        ]
        for is_sure in (False, True):
            if len(rows):
                rows = rows[self._is_lost(own.take(rows), _Silent(self, is_sure))]
        if not len(rows):
            return None
        lost = np.zeros(len(own), bool)
        lost[rows] = True
        return RunLength(lost, runs).decoded()

    def fills_deleted(self, block: Block) -> bool:
        """Whether `gaps=` would stand in for a value that was published, in a period that the dataset let go."""
        own = self._states(block)[0]
        if self.gaps in (None, "drop") or all(
            own.readings.cursor(s).cells.is_full(None) for s in self.sources
        ):
            return False
        if self.node.operand.vintage_picks:  # what those have picked stays when it is withdrawn
            return False
        values, answer = self._read(own, self._span(own), _Deleted(self, is_sure=True))
        return bool(((answer > 0) & ~is_null(values)).any())

    def _is_lost(self, own: Points, question: _Silent) -> Array:
        span, axis = self._span(own), self.series.axis
        lost = np.ones(len(own), bool)
        if isinstance(self.horizon, Duration) or not isinstance(axis, Observations):
            for source in self.sources:
                newest = question.extent(own.readings, source, None).periods[-1:]
                lost &= (self._finest(source, span.through)[:, None] <= newest).any(axis=1)
        if len(rows := np.flatnonzero(lost)):
            own = own.take(rows)
            lost[rows] = self._read(own, self._span(own), question)[1] > 0
            if isinstance(axis, Observations):  # an entity whose history was withdrawn has no own period
                lost[rows] |= self.series.ask(question, own) & ~is_real(own.period)
        return lost

    def _encoded(self, block: Block) -> RunLength:
        return RunLength(self._outcome(block, self.by_instant)[0], self._states(block)[1])

    def _states(self, block: Block) -> tuple[Points, Runs | None]:
        """The decisions' own periods. Neighbouring decisions in one period are evaluated once."""
        readings, runs = block.states(by_period, block.outcome, self.series)
        return self.series.axis.own(readings), runs

    def _outcome(self, block: Block, as_instant: bool) -> tuple[Values, Array]:
        def compute() -> tuple[Values, Array]:
            own = self._states(block)[0]
            values, known = self._answer(own, Resolved(as_instant, is_patient=self.wait is None))
            if self.wait is not None:
                known = np.maximum(
                    known, self._closed(Points(own.readings, self._span(own).through), as_instant)
                )
            return blank(values, ~is_real(own.period)), known

        return block.remembered((self, as_instant), compute)

    def _answer(self, own: Points, question: Question) -> tuple[Values, Array]:
        span, axis = self._span(own), self.series.axis
        values, answer = self._read(own, span, question)
        if isinstance(
            axis, Observations
        ):  # an observation that appears or goes moves those that are counted to
            last = np.maximum(own.readings.own_period(axis.calendar), span.last)
            answer = question.across(axis, own.readings, np.minimum(own.period, span.last), last, answer)
        return values, answer

    def _read(self, own: Points, span: Span, question: Question) -> tuple[Values, Array]:
        """The label's values, and the answers to a question about them."""
        if isinstance(span.steps, int):
            target = self.series.axis.step(own, span.steps)
            return self.series.values(target), self.series.ask(question, target)
        return self._over(own, 1, span, question)

    def _over(self, own: Points, length: int | Array, span: Span, question: Question) -> tuple[Values, Array]:
        def answer(windows: PeriodWindows) -> Array:
            return np.fmax(windows.asked(question).answer(), -np.inf)

        values, answers = over_windows(self.series, own, length, span.steps, [self._statistic, answer], False)
        return values, answers

    def _statistic(self, windows: PeriodWindows) -> Values:
        return Statistic("last").of(windows)

    def _span(self, own: Points) -> Span:
        return own.remembered((self, "span"), lambda: self._find_span(own))

    def _find_span(self, own: Points) -> Span:
        axis, horizon, readings = self.series.axis, self.horizon, own.readings
        if isinstance(horizon, int):
            last = axis.step(own, horizon).period
            return Span(
                horizon, self._shared_date(readings, horizon) if self.counts_shared_dates else last, last
            )
        assert isinstance(axis, Observations)
        calendar, now = axis.calendar, readings.own_period(axis.calendar)
        position = calendar.end(now) - (calendar.unit != "instant")
        through = calendar.period_at(
            calendar.add(elapsed(position), horizon) - (elapsed(position) - position)
        )
        # An entity with no observation on or after the horizon's end lacks one, which is the window's gap.
        last = axis.nearest(readings, through, 1)
        return Span(axis.count(readings, now, through) + (last == UNOBSERVED), through, last)

    def _shared_date(self, readings: Readings, count: int) -> Array:
        """The date that lies so many after each decision, among those that most entities have."""
        now, found = readings.own_period(self.series.axis.calendar), []
        for source in self.sources:
            times, dates = readings.cursor(source).time, np.empty(len(readings), np.int64)
            for time in np.unique(times).tolist():
                shared, rows = self.surveys[source].shared_dates(time), times == time
                if shared.share <= 0.5 and not readings.limits:
                    raise InputError(
                        f"{self.node}: the entities of {source.dataset.name!r} do not share their dates, so nothing "
                        f"says when a missing observation was due. Give the horizon as a duration, such as '30d'."
                    )
                padded = np.concatenate([[-UNOBSERVED], shared.periods, [UNOBSERVED]])
                dates[rows] = padded.take(
                    np.searchsorted(shared.periods, now[rows], "right") + count, mode="clip"
                )
            found.append(dates)
        return reduce(np.maximum, found)

    def _closed(self, through: Points, as_instant: bool) -> Array:
        """When the wait ended. That is the same for every entity, so it cannot depend on the outcome."""
        assert self.wait is not None
        settling, calendar = Settling(as_instant, whole=False), self.series.axis.calendar
        closed = self.series.ask(settling, through)
        for source in self.sources:
            dataset, (periods, reached) = source.dataset, self.surveys[source].reached()
            due = dataset.spec.clock.release_by(
                calendar.add(calendar.end(through.period), self.wait), calendar
            )
            held = np.append(reached, np.inf).take(
                np.searchsorted(periods, self._finest(source, through.period))
            )
            times = np.maximum(first_release_from(dataset, due), held)
            times[times > through.readings.cursor(source).time] = np.inf
            closed = np.maximum(closed, settling.stamp(dataset, times))
        return closed

    def _finest(self, source: Selection, period: Array) -> Array:
        """The last of a source's own periods in each of the series', which may be resampled."""
        return source.dataset.spec.calendar.last_inside(self.series.axis.calendar, period)


@dataclass(eq=False)
class Within(Outcome):
    """A statistic of all the periods up to the end of the horizon."""

    statistic: Statistic

    def _read(self, own: Points, span: Span, question: Question) -> tuple[Values, Array]:
        return self._over(own, span.steps, span, question)

    def _statistic(self, windows: PeriodWindows) -> Values:
        return windows.statistic(self.statistic, 0 if self.gaps == "skip" else windows.length)


@dataclass(frozen=True)
class _Silent(Question):
    """Whether a cell is lacking because its entity stopped or, unless `is_sure`, whether it may be."""

    label: Outcome
    is_sure: bool

    causal = False
    is_yes_or_no = True

    @property
    def reaches_back(self) -> bool:
        return True

    @property
    def of_filled(self) -> None:
        return None

    def extent(self, readings: Readings, source: Selection, column: str | None) -> Extent:
        time = readings.cutoff.last_visible(source.dataset)
        if self.is_sure:
            return self.label.surveys[source].extent(column, time)
        return widest_extent(source.dataset, time)

    def of_cell(self, column: StoredColumn, points: Points) -> Array:
        source, silent = column.source, np.zeros(len(points), bool)
        if source.row_keys and len(lacking := np.flatnonzero(~column.has_value(points))):
            silent[lacking] = in_silence(
                points.readings.cursor(source).take(lacking),
                column.name,
                points.period[lacking],
                points.readings.cutoff.last_visible(source.dataset),
                self.extent(points.readings, source, column.name),
                any_hole=self.label.keeps_trues,
            )
        return silent


class _Deleted(_Silent):
    """Whether a cell once had a value, and is older than all that the dataset still holds."""

    @property
    def reaches_back(self) -> bool:
        return False

    def of_cell(self, column: StoredColumn, points: Points) -> Array:
        cells = points.readings.cursor(column.source).cells
        deleted = ~column.has_value(points) & np.isfinite(
            cells.changed_at(column.name).take(points.row(column.source))
        )
        if (
            not deleted.any() or cells.dataset not in cells.dataset.origins
        ):  # a stage's rows come and go by its rules
            return np.zeros(len(points), bool)
        return deleted & (
            points.period < self.extent(points.readings, column.source, None).periods.min(initial=UNOBSERVED)
        )


@dataclass(eq=False)
class Restated(Picked):
    """The period that is picked at the decision, with its value from the label's vintage."""

    picked: Picked

    def points(self, block: Block) -> Points:
        return self.picked.points(block)

    def lookup(self, block: Block) -> tuple[Points, None]:
        return self._at_cutoff(block, self.points(block)), None

    def known(self, block: Block, as_instant: bool) -> Array:
        changed = self.series.ask(Changed(as_instant), Points(block.cutoff, self.points(block).period))
        return np.maximum(self.picked.known(block, as_instant), changed)
