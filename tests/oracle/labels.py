"""Labels over periods: their horizons, their wait, and what stands in for a gap."""

from dataclasses import dataclass

from . import windows
from .anchors import first_release_delays
from .periods import AFTER, BEFORE, DAY, TICK, is_calendar, is_date, midnight, shift
from .series import Pending, Reading
from .trees import LOOK_AHEAD, columns, label_options, nodes, statistic


@dataclass
class Outcome:
    """One label for one decision. `reading` sees the outcomes that were out by the cutoff."""

    reading: Reading
    tree: tuple
    at: object

    def __post_init__(self):
        self.method, self.series, self.horizon = self.tree[:3]
        self.wait, self.gaps = label_options(self.tree)
        self.dataset = self.reading.dataset(self.series)
        self.is_calendar = is_calendar(self.reading.frequency(self.series))
        self.own = self.reading.own_period(self.series, self.at)

    def answer(self):
        """The value, and the moments since which it has stood. Raises Pending."""
        reading, series = self.reading, self.series
        moments = self._waited() if self.wait else []
        if self.own is None:
            if isinstance(self.horizon, str) and not self.wait and self._observed_up_to_the_end()[1]:
                raise Pending
            return None, reading.resolved(series, BEFORE, self.wait)
        periods = self.periods()
        if AFTER in periods and not self.wait:
            raise Pending
        moments += [at for period in periods for at in reading.resolved(series, period, self.wait)]
        values = [self._value(period) for period in periods]
        if self.method == "any_within" and (any(values) or self.gaps == "false"):
            return any(values), moments
        if self.gaps == "skip":
            values = [value for value in values if value is not None]
        if None in values:
            return None, moments
        if self.method == "within":
            return statistic(self.tree[3], values), moments
        return values[0] if self.method == "exact" else False, moments

    def trues(self):
        """The place in the window, from 1, and the period of each true."""
        return [(place, period) for place, period in enumerate(self.periods(), 1) if self._value(period)]

    def periods(self):
        if isinstance(self.horizon, int):
            steps = [self.horizon] if self.method == "exact" else range(1, self.horizon + 1)
            return [self.reading.step(self.series, self.own, k) for k in steps]
        inside, has_gap = self._observed_up_to_the_end()
        periods = inside + [AFTER] * has_gap
        return [self.own, *periods][-1:] if self.method == "exact" else periods

    def _observed_up_to_the_end(self):
        """The observations inside a duration, and whether none lies on or after its end."""
        observations, end = self.reading.observations(self.series), self._last_period()
        inside = [period for period in observations if self.dataset.wall(self.at) < period <= end]
        return inside, not any(period >= end for period in observations)

    def _last_period(self):
        """The period with whose end the horizon ends."""
        dataset = self.dataset
        if self.is_calendar:
            return self.reading.step(self.series, self.own, self.horizon)
        if dataset.observed_by == "day":
            day = midnight(dataset.wall(self.at).date())
            return midnight((dataset.add(day + DAY, self.horizon) - TICK).date())
        return dataset.add(dataset.reach(self.at), self.horizon) - TICK * is_date(self.at)

    def _value(self, period):
        reading, series = self.reading, self.series
        value = None if period == AFTER else reading.value(series, period)
        if value is not None or self.gaps in (None, "drop") or reading.holds(series, period):
            return value
        if series[0] == "nth_release" and not reading.is_opening_stock(series, period):
            value = reading.value(series[1], period)  # the newest release stands in for one that never came
        if value is not None or self.gaps == "skip":
            return value
        if self.gaps == "last":
            earlier = [
                p for p in reading.periods_with_a_value(series) if p <= period and reading.holds(series, p)
            ]
            return reading.value(series, earlier[-1]) if earlier else None
        return False if self.gaps == "false" else self.gaps

    def _waited(self):
        """Every row waits until the dataset has a release that late, and holds that period or a later one."""
        reading, moments = self.reading, []
        last = self._last_period() if self.is_calendar or isinstance(self.horizon, str) else None
        for col in columns(self.series):
            dataset, period = reading.dataset(col), last or self._shared_date(reading.dataset(col))
            if period == AFTER:
                raise Pending
            due = dataset.add(reading.end(self.series, period), self.wait)
            fine, coarse = dataset.frequency, reading.frequency(self.series)
            finest = windows.last_part(dataset, coarse, period) if fine != coarse else period
            held = [
                at
                for vintage in self._everyone(dataset)
                for later, changes in vintage.changes.items()
                for at, row in changes
                if later >= finest and row
            ]
            released = reading.vintage(col).first_release_reaching(due)
            if not (held and released):
                raise Pending
            moments += [min(held), released, *reading.waits(self.series, period)]
        return moments

    def _everyone(self, dataset):
        newest = max(dataset.times_out(*self.reading.limits), default=None)
        return [dataset.vintage(entity, newest, True) for entity in dataset.entities()]

    def shared_dates(self, dataset):
        """The dates that most of the entities then reporting have, and their share of all observations."""
        dates = [vintage.periods for vintage in self._everyone(dataset) if vintage.periods]
        every = [date for own in dates for date in own]
        shared = sorted(
            d for d in set(every) if 2 * every.count(d) > sum(own[0] <= d <= own[-1] for own in dates)
        )
        return shared, sum(map(every.count, shared)) / len(every) if every else 1

    def _shared_date(self, dataset):
        later = [date for date in self.shared_dates(dataset)[0] if date > dataset.wall(self.at)]
        return later[self.horizon - 1] if len(later) >= self.horizon else AFTER

    # Entities that stop, for a label on one column of a calendar

    def is_lost(self):
        """Whether the dataset has reached the horizon, and the entity had stopped in a period that is read."""
        dataset, column = self.dataset, self.reading.column(columns(self.series)[0])
        everyone = self._everyone(dataset)
        if not any(period >= self._last_period() for vintage in everyone for period in vintage.periods):
            return False
        held = sorted(
            {p for vintage in everyone for p in vintage.periods if vintage.value(p, column) is not None}
        )
        return any(self._had_stopped(period, held, column) for period in self.periods() if period in held)

    def _had_stopped(self, period, held, column):
        dataset, vintage = self.dataset, self.reading.vintage(self.series)
        valued = [p for p in vintage.periods if vintage.value(p, column) is not None]
        ever = [
            p
            for p, changes in vintage.changes.items()
            if any(row and row[column] is not None for _, row in changes)
        ]
        if period in valued or not ever or period < min(ever):
            return False
        before, after = [p for p in valued if p < period], [p for p in valued if p > period]
        since = shift(dataset.frequency, before[-1], 1) if before else min(ever)
        missed = [p for p in held if since <= p < (after or [AFTER])[0]]
        if self.method == "any_within":  # one hole is enough, once the dataset has gone two periods past it
            missed = [p for p in held if p >= period]
        if len(missed) < 3:
            return False
        newest = vintage.dataset_times[-1]
        own = [
            delay
            for entity, delay in first_release_delays(dataset, column, newest, True)[0]
            if entity == vintage.entity
        ]
        due = dataset.first_moment_reaching(dataset.end(missed[2]))
        return due + max([*own, due - due]) <= newest


def has_loose_time(label):
    """Whether a label has a stand-in whose known_at only its law pins down."""
    waiting = [(node, label_options(node)) for node in nodes(label) if node[0] in LOOK_AHEAD]
    return any(gaps == "last" for _, (_, gaps) in waiting)
