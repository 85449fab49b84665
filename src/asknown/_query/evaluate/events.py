"""Windows over an event log. Absence means none only where the log is complete."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from asknown._query.evaluate.event_windows import EventValues, EventWindows, newest_events
from asknown._query.evaluate.fading_events import FadingEvents
from asknown._query.evaluate.filtered import passes
from asknown._query.evaluate.questions import Changed, first_release_from
from asknown._query.evaluate.series import Series
from asknown._query.evaluate.statistics import Statistic
from asknown._query.evaluate.terms import Block, Picked, Supplied, Term, Timing, columns_in, leaves
from asknown._query.fetch.cells import NO_PERIOD, Cells
from asknown._query.fetch.event_ranges import Ranges, Versions, ranges_of
from asknown._query.fetch.points import Points
from asknown._query.fetch.readings import Readings
from asknown._query.values import Assembly, Values, blank
from asknown._storage import columns
from asknown._storage.dataset import Dataset
from asknown._time.calendar import Calendar, elapsed
from asknown._time.duration import DAY, Duration, duration
from asknown._time.parse import read_time
from asknown._time.times import Array


class Span(NamedTuple):
    """Where a window lies, seen from its decision."""

    length: Duration | int | None
    """A time or a number of events. With none, it goes back to the log's `since`."""
    looks_ahead: bool = False
    closed: str | None = None
    """Which ends it includes. With none the user has not said, and it is the right one."""
    offset: Duration | int | None = None
    """By how much time, or how many events, it ends earlier."""

    def holds_nothing(self, calendar: Calendar) -> bool:
        """Says whether no event could lie in it. In a log that is dated by day, each end is a whole day."""
        if not isinstance(self.length, Duration) or self.length.months or self.closed == "both":
            return False
        return self.length.micros <= (DAY if self.closed == "none" and not calendar.stamped else 0)


@dataclass(eq=False)
class EventWindow(Term):
    """A statistic of the events in a span before the decision or, for a label, after it."""

    series: Series
    span: Span
    statistic: Statistic
    least: int = 0
    """With fewer values than this, it is null."""
    half_life: Duration | None = None
    needs_whole_window: bool = True

    @property
    def dataset(self) -> Dataset:
        return self.sources[0].dataset

    @property
    def looks_ahead(self) -> bool:
        return self.span.looks_ahead

    def known(self, block: Block, as_instant: bool) -> Array:
        readings = self._readings(block)
        cursor, (after, through) = readings.cursor(self.sources[0]), self._edges(readings)
        times = np.full(len(block), -np.inf)
        if self.looks_ahead:
            complete = first_release_from(self.dataset, self._reported_by(elapsed(through)))
            times = np.where(complete <= cursor.time, complete, np.inf)
        changes = self._changes(cursor.cells)
        released = EventValues(changes.begins.astype(np.float64))
        for found in ranges_of(changes, cursor, after, through):
            changed = EventWindows(released, found).extreme(greatest=True)
            times[found.order] = np.fmax(times[found.order], changed)
        return Changed(as_instant).stamp(self.dataset, times)

    def edge(self, block: Block, newest: bool) -> Array:
        """The stored row of each window's newest or oldest event with a value, or -1."""
        readings = self._readings(block)
        rows, found = (
            np.append(_versions(readings.cursor(self.sources[0]).cells).rows, -1),
            np.empty(len(block), np.int64),
        )
        for order, windows in self._windows(readings):
            found[order] = rows.take(np.nan_to_num(windows.edge(newest), nan=-1).astype(np.int64))
        return found

    def _changes(self, cells: Cells) -> Versions:
        """An event changes a window when it enters, and again when its time or a column that is read is corrected.

        The cells may hold more columns, for other terms. Those must not count.
        """
        read = [cells.table[name] for name in {"observed_at", *(name for _, name in columns_in(self, {}))}]
        calendar, changes = (
            self.dataset.spec.calendar,
            np.flatnonzero(columns.changes(read, cells.starts_cell)),
        )
        replacing = changes[~cells.starts_cell[changes]]
        rows, changed = (
            np.concatenate([changes, replacing - 1]),
            cells.release[np.concatenate([changes, replacing])],
        )
        matters = cells.has_value(None)[rows]
        if self.looks_ahead:  # what was reported in time came before the window was complete
            matters &= changed >= self._reported_by(
                calendar.start(calendar.period_of(cells.observed_of_row[rows]))
            )
        order = np.flatnonzero(matters)[np.argsort(rows[matters], kind="stable")]
        return Versions.of(cells, rows[order], changed[order], replaced=False)

    def _values(self, block: Block) -> Values:
        readings, answer = self._readings(block), Assembly(len(block))
        for order, windows in self._windows(readings):
            found = self.statistic.of(self._faded(windows, readings, order) if self.half_life else windows)
            answer.put(order, blank(found, windows.count() < self.least) if self.least else found)
        return (
            blank(answer.whole(), self._is_uncovered(readings)) if self.needs_whole_window else answer.whole()
        )

    def _is_uncovered(self, readings: Readings) -> Array:
        """Whether the window needs a time before the log begins, or a feature a log that had no release yet."""

        def compute() -> Array:
            start, end = self._ends(readings)
            if self.span.closed in ("left", "both") and not self.dataset.spec.calendar.stamped:
                start = start - DAY
            uncovered = elapsed(start if isinstance(self.span.length, Duration) else end) < self._since
            if self.looks_ahead:
                return uncovered
            opens = self.dataset.release_range[0] if self.dataset.release_range else np.inf
            return uncovered | (readings.cursor(self.sources[0]).time < opens)

        return readings.remembered(("uncovered", self.sources[0], self.span), compute)

    def _faded(self, windows: EventWindows, readings: Readings, order: Array) -> Any:
        assert self.half_life is not None
        half_life = self.half_life.micros
        happened = _versions(readings.cursor(self.sources[0]).cells).happened.values
        now = elapsed(self._ends(readings)[1].take(order))
        # It gets a copy, since a circle of references would hold all their arrays until a garbage collection.
        return windows.remembered(
            self.half_life,
            lambda: FadingEvents(replace(windows), happened - self._since, now - self._since, half_life),
        )

    def _windows(self, readings: Readings) -> list[tuple[Array, EventWindows]]:
        """Groups of the readings, with their windows.

        Only the newest operand's running sums are kept, since each has several as long as the log.
        """
        kept: dict[object, Any] = readings.remembered(("operand", self.sources[0]), dict)
        if self.series not in kept:
            kept.clear()
            kept[self.series] = self._operand(readings)
        if self.span not in kept:
            kept[self.span] = list(self._grouped(readings, *kept[self.series]))
        return kept[self.span]

    def _grouped(
        self, readings: Readings, operand: EventValues, counted: Array | None
    ) -> Iterator[tuple[Array, EventWindows]]:
        length, offset = self.span.length, self.span.offset
        for found in self._ranges(readings):
            members: Any = found
            if isinstance(length, int):
                every = np.ones(len(operand.values), bool) if counted is None else counted
                members = newest_events(found, every, length, offset if isinstance(offset, int) else 0)
            yield found.order, EventWindows(operand, members)

    def _operand(self, readings: Readings) -> tuple[EventValues, Array | None]:
        """Its value for each version and, if it is filtered, which versions are left."""
        source = self.sources[0]
        cursor = readings.cursor(source)
        versions = _versions(cursor.cells)
        rows = versions.rows
        if (
            self.series.type == "boolean"
        ):  # It may check its values, and must not speak of one past the cutoff.
            rows = np.where(versions.begins <= cursor.time.max(initial=-cursor.cells.never), rows, -1)

        def events() -> Points:
            found = Points(readings, rows)
            found.remember(("row", source), rows)
            return found

        counted, values = passes(self.series.axis, points := events()), self.series.values(points)
        operand = EventValues(
            values if counted is None else blank(values, ~counted),
            lambda other: (
                other.values(events()) if other else (versions.happened.values - self._since).astype(float)
            ),
        )
        return operand, counted

    def _ranges(self, readings: Readings) -> list[Ranges]:
        cursor, span = readings.cursor(self.sources[0]), self._time_span
        by_length: dict[object, list[Ranges]] = readings.remembered(
            ("ranges", self.sources[0], span if span.looks_ahead else span._replace(length=None)), dict
        )
        if span.length not in by_length:
            alike = next(iter(by_length.values()), [])
            by_length[span.length] = list(
                ranges_of(_versions(cursor.cells), cursor, *self._edges(readings), alike)
            )
        return by_length[span.length]

    def _readings(self, block: Block) -> Readings:
        return (
            block.outcome if self.looks_ahead else block.cutoff if block.cutoff.hindsight else block.decision
        )

    @property
    def _time_span(self) -> Span:
        """The span of time in which the events are counted off."""
        length, offset = (
            each if isinstance(each, Duration) else None for each in (self.span.length, self.span.offset)
        )
        return self.span._replace(length=length, offset=offset)

    @property
    def _since(self) -> int:
        spec = self.dataset.spec
        return int(spec.calendar.beginning(read_time(spec.since, "since"))[0])

    def _ends(self, readings: Readings) -> tuple[Array, Array]:
        """The positions at which the span starts and ends."""
        calendar, span = self.dataset.spec.calendar, self._time_span

        def moved(position: Array, length: Duration, sign: int) -> Array:
            now = elapsed(position)
            return (np.maximum if sign > 0 else np.minimum)(
                calendar.add(now, length, sign) - (now - position), position
            )

        def compute() -> tuple[Array, Array]:
            near = readings.decision(calendar)
            near = moved(near, span.offset, -1) if isinstance(span.offset, Duration) else near
            if not isinstance(span.length, Duration):
                return np.minimum(self._since - 1, near), near
            far = moved(near, span.length, 1 if span.looks_ahead else -1)
            return (near, far) if span.looks_ahead else (far, near)

        return readings.remembered(("ends", self.sources[0], span), compute)

    def _edges(self, readings: Readings) -> tuple[Array, Array]:
        """The window lies after the first and up to the second. A log that is dated by day has whole days for ends."""
        (start, end), closed = self._ends(readings), self.span.closed
        unit = 1 if self.dataset.spec.calendar.stamped else DAY
        if closed in ("left", "both") and isinstance(self.span.length, Duration):
            start = start - unit
        return (np.minimum(start, end - unit), end - unit) if closed in ("left", "none") else (start, end)

    def _reported_by(self, ends: Array) -> Array:
        spec = self.dataset.spec
        return spec.clock.release_by(
            spec.calendar.add(ends, duration(spec.reported_within or "")), spec.calendar
        )


@dataclass(eq=False)
class PickedEvent(Picked):
    """The newest or the oldest event with a value, of those known at the decision."""

    window: EventWindow
    newest: bool
    max_age: Duration | None = None

    def points(self, block: Block) -> Points:
        return block.remembered((self, "points"), lambda: self._points(block))

    def known(self, block: Block, as_instant: bool) -> Array:
        return self.window.known(block, as_instant)

    def lookup(self, block: Block) -> tuple[Points, None]:
        return self.points(block), None

    def _points(self, block: Block) -> Points:
        readings, calendar = self.window._readings(block), self.series.axis.calendar
        rows, observed = (
            self.window.edge(block, self.newest),
            readings.cursor(self.sources[0]).cells.observed_of_row,
        )
        period = calendar.period_of(observed.take(rows)) if len(observed) else rows
        if self.max_age is not None:
            rows[calendar.add(calendar.end(period), self.max_age) < elapsed(readings.decision(calendar))] = -1
        points = Points(readings, np.where(rows < 0, NO_PERIOD, period))
        points.remember(("row", self.sources[0]), rows)
        return points


def pick_event(series: Series, *, newest: bool, max_age: Duration | None = None) -> PickedEvent:
    window = EventWindow(series.type, series.sources, series, Span(None), Statistic("count"))
    return PickedEvent(series.type, series.sources, series, window, newest, max_age)


def event_windows(term: Term) -> Iterator[EventWindow]:
    """The windows over event logs that a term is made of."""
    for leaf in leaves(term):
        leaf = leaf.picked if isinstance(leaf, Timing) else leaf
        if isinstance(leaf, EventWindow | PickedEvent):
            yield leaf.window if isinstance(leaf, PickedEvent) else leaf
        elif isinstance(leaf, Supplied):
            yield from (window for each in leaf.inputs for window in event_windows(each))


def evaluate_by_operand(terms: Iterable[Term], block: Block) -> None:
    """Evaluates the event windows among these terms an operand at a time, so that they share its sums."""
    windows = [leaf for term in terms for leaf in leaves(term) if isinstance(leaf, EventWindow)]
    for window in sorted(windows, key=lambda window: id(window.series)):
        window.values(block)


def _versions(cells: Cells) -> Versions:
    def compute() -> Versions:
        if cells.is_full(None):
            return Versions.of(cells, cells.every_row, cells.release, replaced=True)
        rows = np.flatnonzero(cells.has_value(None))
        return Versions.of(cells, rows, cells.release[rows], replaced=True)

    return cells.remembered("versions", compute)
