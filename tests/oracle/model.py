"""Datasets as lists of releases, and vintages made by replaying them.

A moment is a date or a datetime with a zone. Nothing is ever stored as a change: every answer starts
again from the releases as they were published.
"""

from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta, timezone
from zoneinfo import ZoneInfo

from .periods import DAY, TICK, add, is_calendar, is_date, midnight, shift

LAST_ZONE_ON_EARTH = timezone(timedelta(hours=-12))
ALWAYS = datetime(1900, 1, 1)  # the period of a record that has no observed_at


@dataclass
class Release:
    """`rows` maps (entity, period) to {column: value}. An event's id stands in the period's place."""

    at: date | datetime
    rows: dict
    snapshot: str | None = None

    def restates(self, entity):
        return self.snapshot == "dataset" or (self.snapshot == "entity" and self.mentions(entity))

    def mentions(self, entity):
        return any(stated == entity for stated, _ in self.rows)


@dataclass
class Dataset:
    name: str
    keys: dict  # name -> the values that it takes
    columns: dict  # name -> float, int, bool or str
    frequency: str
    dated_by: str
    timezone: str | None = None
    release_time: time | None = None
    observed_by: str | None = "day"  # or "instant"; None for one record an entity
    since: date | None = None
    reported_within: str | None = None
    releases: list = field(default_factory=list)

    def __post_init__(self):
        self.zone = ZoneInfo(self.timezone) if self.timezone else UTC
        self.times = sorted({release.at for release in self.releases})
        self._vintages, self.slowest = {}, {}

    def with_releases(self, releases):
        return replace(self, releases=list(releases))

    def entities(self):
        return sorted({entity for release in self.releases for entity, _ in release.rows})

    def wall(self, moment):
        """The last time on the dataset's wall clock that a moment includes."""
        return self.reach(moment) - TICK if is_date(moment) else self.reach(moment)

    def reach(self, moment):
        """Where durations are measured from: for a date, the midnight that ends it."""
        if is_date(moment):
            return midnight(moment) + DAY
        return moment.astimezone(self.zone).replace(tzinfo=None)

    def instant(self, wall):
        return wall.replace(tzinfo=self.zone).astimezone(UTC)

    def first_moment_reaching(self, wall):
        """A period that is made of days ends, like a date, with its last microsecond."""
        if self.dated_by == "day":
            return (wall - TICK).date()
        return self.instant(wall - TICK if self.observed_by == "day" else wall)

    def add(self, wall, duration, sign=1):
        """Durations are on the wall clock, except that hours between instants are time gone by."""
        if self.observed_by == "day" or not duration.endswith(("h", "min")):
            return add(wall, duration, sign)
        return self.reach(add(self.instant(wall), duration, sign))

    def between(self, start, end):
        return end - start if self.observed_by == "day" else self.instant(end) - self.instant(start)

    def end(self, period):
        if is_calendar(self.frequency):
            return shift(self.frequency, period, 1)
        return period + DAY if self.observed_by == "day" else period

    def is_out(self, released, moment):
        if self.dated_by == "instant":
            return released <= (self.instant(self.wall(moment)) if is_date(moment) else moment)
        if is_date(moment):
            return released <= moment
        if self.release_time:
            return datetime.combine(released, self.release_time, self.zone) <= moment
        zone = self.zone if self.timezone else LAST_ZONE_ON_EARTH
        return datetime.combine(released + DAY, time(), zone) <= moment

    def times_out(self, *moments):
        """The release times that all of these moments can see. None sets no limit."""
        return [at for at in self.times if all(m is None or self.is_out(at, m) for m in moments)]

    def vintage(self, entity, newest, outcomes_only=False):
        key = entity, newest, outcomes_only
        if key not in self._vintages:
            self._vintages[key] = Vintage(self, *key)
        return self._vintages[key]

    def vintages(self, cutoff):
        newest = max(self.times_out(cutoff), default=None)
        return [(entity, self.vintage(entity, newest)) for entity in self.entities()]

    def read(self, cutoff):
        """(entity, period, row) for all that stands at the cutoff."""
        return [
            (entity, period, vintage.row(period))
            for entity, vintage in self.vintages(cutoff)
            for period in vintage.periods
        ]

    def history(self, cutoff):
        """(entity, period, row or None, released_at, superseded_at) for every change."""
        found = []
        for entity, vintage in self.vintages(cutoff):
            for period, changes in sorted(vintage.changes.items()):
                ends = [at for at, _ in changes[1:]] + [None]
                found += [
                    (entity, period, row, at, end) for (at, row), end in zip(changes, ends, strict=True)
                ]
        return found


class Vintage:
    """One entity as it stood after the release at `newest`."""

    def __init__(self, dataset, entity, newest, outcomes_only):
        self.dataset, self.entity, self.outcomes_only = dataset, entity, outcomes_only
        self.dataset_times = [at for at in dataset.times if newest is not None and at <= newest]
        self.changes = {}  # period -> [(released_at, row or None)]
        self.times = []
        self._unconfirmed = {}  # period -> the row that was stated before the period's last day
        for at in self.dataset_times:
            releases = [
                r for r in dataset.releases if r.at == at and (r.mentions(entity) or r.restates(entity))
            ]
            if releases:
                self.times.append(at)
                self._apply(at, releases)
        self.periods = sorted(period for period in self.changes if self.row(period) is not None)

    def _apply(self, at, releases):
        """Of two statements made at one moment, the last wins."""
        stated = dict.fromkeys(self.changes) if any(r.restates(self.entity) for r in releases) else {}
        for release in releases:
            stated |= {period: row for (entity, period), row in release.rows.items() if entity == self.entity}
        if self.outcomes_only and is_calendar(self.dataset.frequency):
            stated = self._outcomes(at, stated, any(r.restates(self.entity) for r in releases))
        for period, row in stated.items():
            row = row if row is not None and self._counts(period, row) else None
            if row != self.row(period):
                self.changes.setdefault(period, []).append((at, row))

    def _outcomes(self, at, stated, is_whole):
        """A value from during its period counts once the entity publishes a later period that has begun."""
        dataset, waiting = self.dataset, {} if is_whole else self._unconfirmed
        begun = {period: row for period, row in stated.items() if period <= dataset.wall(at)}
        ended = {period: row for period, row in begun.items() if not self._is_early(period, at)}
        waiting = {period: row for period, row in (waiting | begun).items() if period not in ended}
        confirmed = {period: row for period, row in waiting.items() if period < max(begun, default=period)}
        self._unconfirmed = {period: row for period, row in waiting.items() if period not in confirmed}
        return confirmed | ended

    def _is_early(self, period, at):
        """A release on a period's last day is not early, unless the period is an hour and it is stamped."""
        dataset = self.dataset
        if dataset.frequency == "h" and not is_date(at):
            return dataset.wall(at) < dataset.end(period)
        return dataset.wall(at) < midnight((dataset.end(period) - TICK).date())

    def _counts(self, period, row):
        def has_value(row):
            return row is not None and any(row[column] is not None for column in self.dataset.columns)

        if self.dataset.frequency == "events":  # nulls cancel only an event that once had a value
            had_value = any(has_value(earlier) for _, earlier in self.changes.get(period, []))
            return row["observed_at"] is not None and (has_value(row) or not had_value)
        return has_value(row) or self.dataset.frequency == "records"

    def earlier(self, newest):
        return self.dataset.vintage(self.entity, newest, self.outcomes_only)

    def row(self, period):
        return self.changes[period][-1][1] if period in self.changes else None

    def value(self, period, column):
        return (self.row(period) or {}).get(column)

    def last_change(self, period, column):
        """When one cell last changed. A record's coming and going changes all of its cells."""
        last, before = None, None
        for at, row in self.changes.get(period, []):
            cell = row and ((row[column],) if self.dataset.frequency == "records" else row[column])
            if cell != before:
                last, before = at, cell
        return last

    def first_value_after(self, period, column):
        """When the entity first published a value in this column for any later period."""
        return min(
            (
                at
                for later, changes in self.changes.items()
                for at, row in changes
                if later > period and row is not None and row[column] is not None
            ),
            default=None,
        )

    def first_release_reaching(self, wall):
        return next((at for at in self.dataset_times if self.dataset.reach(at) >= wall), None)

    def opening_stock(self, column=None):
        """The newest finished period of the first vintage to hold anything, or the column, if it holds several."""
        for at in self.times:
            first = self.dataset.vintage(self.entity, at)
            if held := [p for p in first.periods if column is None or first.value(p, column) is not None]:
                finished = [p for p in held if self.dataset.end(p) <= self.dataset.reach(at)]
                return finished[-1] if len(finished) > 1 else None
        return None
