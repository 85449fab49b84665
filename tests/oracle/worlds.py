"""Random datasets, with the habits of real publishers and all their bad ones.

Hypothesis supplies a seeded generator and nothing more: left to its own taste for small values it
makes stores so sparse that nearly every answer is null.
"""

import itertools
import os
from datetime import UTC, date, datetime, time, timedelta

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from .model import ALWAYS, Dataset, Release
from .periods import DAY, TICK, is_calendar, is_date, midnight, period_of, shift

FREQUENCIES = ["Y", "Q", "M", "W", "D", "h", "irregular", "records", "events"]
ZONES = [None, None, "UTC", "America/New_York", "Asia/Kolkata", "Pacific/Auckland"]
REGIONS = [["01", "1", "o'hare"], ["a", "B", "é"], [-3, 7, 2**40]]
COLUMNS = [
    {"x": float},
    {"x": float, "flag": bool},
    {"x": float, "n": int, "flag": bool},
    {"n": int, "x": float, "word": str},
]


def seeded(examples):
    """Run a test on this many generators, `rng`; ASKNOWN_EXAMPLES multiplies them for a long hunt."""
    count = max(1, round(examples * float(os.environ.get("ASKNOWN_EXAMPLES", "1"))))
    unshrunk = settings(max_examples=count, phases=[Phase.generate])  # a smaller seed is no simpler
    return lambda test: unshrunk(given(rng=st.randoms(use_true_random=True))(test))


class World:
    """Datasets of one frequency and one zone over one stretch of time. "main" has the most keys."""

    def __init__(self, rng, frequency=None, mixed_dating=True):
        self.rng = rng
        frequency = frequency or rng.choice(FREQUENCIES)
        self.frequency = rng.choice(["W-SAT", "W-SUN", "W-WED"]) if frequency == "W" else frequency
        self.is_long = rng.random() < 0.35
        self.timezone = rng.choice(ZONES)
        self.grid = self._grid()
        self.opening = len(self.grid) - rng.randint(9, 14)  # releases fall in the periods from here on

        keys = [("region", rng.choice(REGIONS)), ("series", ["gdp", "cpi"])][: rng.choice([0, 1, 1, 2])]
        dated_by = rng.choice(["day", "instant", *["instant"] * 4 * (frequency == "h")])
        observed_by = "instant" if frequency == "h" else "day"
        if not is_calendar(frequency) and rng.random() < (0.7 if dated_by == "instant" else 0.2):
            observed_by = "instant"
        made = [self._dataset("main", keys, self.frequency, dated_by, observed_by)]
        if mixed_dating and rng.random() < 0.2:
            dated_by = "day" if dated_by == "instant" else "instant"
        if rng.random() < 0.6:
            made.append(self._dataset("other", self._some(keys), self.frequency, dated_by, observed_by))
        if rng.random() < (0.6 if frequency == "records" else 0.15):
            made.append(self._dataset("profile", self._some(keys), "records", dated_by, None))
        self.datasets = {dataset.name: dataset for dataset in made}
        self.main = made[0]

    def _some(self, keys):
        return [key for key in keys if self.rng.random() < 0.6]

    def _grid(self):
        """The beginnings of the periods. They may cross a change of clocks, or the start of 1970."""
        rng = self.rng
        count = rng.randint(55, 75) if self.is_long else rng.randint(15, 20)
        if self.frequency == "h":
            last = datetime(2021, 1, 1, rng.randint(2, 8))  # no hour on this wall clock is skipped or doubled
        else:
            last = midnight(rng.choice([date(1970, 1, 6), date(2020, 3, 13), date(2021, 4, 8)]))
        if is_calendar(self.frequency):
            last = period_of(self.frequency, last)
            return [shift(self.frequency, last, -k) for k in reversed(range(count))]
        return sorted(last - days * DAY for days in rng.sample(range(2 * count), count))

    def wall(self, place):
        """A time in or near the period at this place of the grid, often on one of its edges."""
        place = min(max(place, 0), len(self.grid) - 2)
        start, end = self.grid[place], self.grid[place + 1]
        inside = (start + (end - start) * self.rng.random()).replace(second=0, microsecond=0)
        if self.frequency != "h" and inside.hour in (1, 2, 3):  # might not exist, or exist twice
            inside = inside.replace(hour=12)
        return self.rng.choice([start, end - timedelta(seconds=1), inside, inside])

    def _dataset(self, name, keys, frequency, dated_by, observed_by):
        rng = self.rng
        dataset = Dataset(name, dict(keys), rng.choice(COLUMNS), frequency, dated_by, self.timezone)
        dataset.observed_by = observed_by
        if dated_by == "day" and self.timezone and rng.random() < 0.5:
            dataset.release_time = time(8, 30)
        if frequency == "events":
            dataset.columns = rng.choice([{}, *COLUMNS])
            dataset.since = self.grid[rng.randint(0, 3)].date()
            dataset.reported_within = rng.choice(["0d", "1d", "3d"])
        return dataset.with_releases(Publisher(self, dataset).releases())

    def moment(self, kind, earliest=0):
        """A date or a zoned time, often on or just beside the moment at which something came out."""
        rng = self.rng
        dataset = rng.choice(list(self.datasets.values()))
        first = self.opening - 1 + round(earliest * (len(self.grid) - self.opening))
        wall = self.wall(rng.randint(first, len(self.grid)))
        if rng.random() < 0.5:
            released = rng.choice(dataset.times[int(earliest * len(dataset.times)) :])
            wall = dataset.reach(released)
            if kind == "date":
                return dataset.wall(released).date() - rng.choice([0, 0, 1]) * DAY
            if is_date(released) and dataset.release_time:
                wall = datetime.combine(released, dataset.release_time)
            elif is_date(released) and not dataset.timezone:
                wall += timedelta(hours=12)
            wall -= rng.choice([timedelta(0), 2 * TICK])
        return wall.date() if kind == "date" else dataset.instant(wall).astimezone(UTC)

    def cutoff(self):
        kind = self.rng.choice([None, "zoned", "date"])
        return kind and self.moment(kind, earliest=0.6)

    def decisions(self, count):
        """(time, keys) pairs in no order, with a duplicate and now and then an unknown entity."""
        rng = self.rng
        kind = "date" if rng.random() < (0.15 if self.frequency == "h" else 0.5) else "zoned"

        def key(values):
            unknown = "nowhere" if isinstance(values[0], str) else 0
            return unknown if rng.random() < 0.04 else rng.choice(values)

        def moment():
            return min(self.moment(kind) for _ in range(rng.randint(1, 2)))

        made = [
            (moment(), {k: key(values) for k, values in self.main.keys.items()}) for _ in range(count - 1)
        ]
        return [*made, rng.choice(made)]


class Publisher:
    """Writes one dataset's releases, keeping what it has said so far so that snapshots can repeat it."""

    def __init__(self, world, dataset):
        self.world, self.dataset, self.rng = world, dataset, world.rng
        self.mess = self.rng.choice([0.02, 0.02, 0.08, 0.2])
        self.horizon = self.rng.choice([0, 0, 0, 2])
        self.said = {entity: {} for entity in itertools.product(*dataset.keys.values())}
        self.next_place = {entity: self.rng.choice([0, 0, 0, world.opening - 1]) for entity in self.said}
        self.time_of_day = timedelta(hours=self.rng.choice([0, 16]) * (dataset.observed_by == "instant"))

    def releases(self):
        rng, world, dataset = self.rng, self.world, self.dataset
        places = range(world.opening, len(world.grid))
        times = {}
        for place in [*places, *rng.sample(places, 3)]:
            wall = world.wall(place)
            times[wall.date() if dataset.dated_by == "day" else dataset.instant(wall)] = place
        away = [*places[:2], *places[6:]]  # the entity stops, and comes back
        spans = {entity: rng.choice([places] * 4 + [places[3:], places[:-4], away]) for entity in self.said}
        spans[rng.choice(list(spans))] = places
        wholes = ["dataset", "entity"] if dataset.keys else ["dataset"]
        styles = rng.choice([[None], [None], [rng.choice(wholes)], [None, None, *wholes]])
        made, outage = [], places[3:6] if rng.random() < 0.1 else ()
        for at, place in sorted(times.items()):
            active = [
                e
                for e in self.said
                if place in spans[e] and place not in outage and (not made or rng.random() > self.mess)
            ]
            made += self._release(at, place, active, rng.choice(styles))
        return made

    def _release(self, at, place, entities, snapshot):
        news = {(e, period): row for e in entities for period, row in self._news(e, place).items()}
        for (entity, period), row in news.items():
            self.said[entity][period] = row
        if not snapshot or not news:
            return [Release(at, news)]
        whole = [e for e in self.said if snapshot == "dataset" or (e in entities and self.rng.random() < 0.8)]
        rows = {}
        for entity in whole:
            for period, row in list(self.said[entity].items()):
                if (entity, period) not in news and self.rng.random() < self.mess / 6:
                    del self.said[entity][period]
                elif any(value is not None for value in row.values()) or self.rng.random() < 0.3:
                    rows[entity, period] = row
        plain = {cell: row for cell, row in news.items() if cell[0] not in whole}
        if rows and self.rng.random() < 0.2:  # saying the same thing twice is no conflict
            plain |= dict([self.rng.choice(list(rows.items()))])
        return [r for r in (Release(at, rows, snapshot), Release(at, plain)) if r.rows] or [Release(at, {})]

    def _news(self, entity, place):
        rng, said = self.rng, self.said[entity]
        newest = place - rng.choice([0, 1, 1, 1, 2]) + self.horizon
        fresh = range(self.next_place[entity], min(newest + 1, len(self.world.grid)))
        if said and len(fresh) > 3 and rng.random() < 0.5:  # it does not always make up for a silence
            fresh = fresh[-1:]
        self.next_place[entity] = max(self.next_place[entity], newest + 1)
        old_gaps = 1 if len(fresh) < 20 else 0.2  # or no long window would ever be whole
        places = [p for p in fresh if rng.random() > self.mess * old_gaps]
        news = {period: self._row(p, old_gaps) for p in places for period in self._periods(p)}
        for _ in range(rng.choice([0, 1, 2, 3]) if said else 0):
            p = max(0, min(place - rng.choice([0, 1, 1, 2, 2, 3, 5, 9]), self.next_place[entity] - 1))
            for period in self._periods(p):
                news[period] = self._revised(said.get(period), p)
        if rng.random() < 0.02:  # the series is rebased
            news |= {
                p: row | {"x": row["x"] * 2} for p, row in (said | news).items() if row.get("x") is not None
            }
        return news

    def _periods(self, place):
        if self.dataset.frequency == "events":
            return [f"e{place}-{n}" for n in range(self.rng.choice([0, 1, 1, 3]))]
        if self.dataset.observed_by is None:
            return [ALWAYS]
        start = self.world.grid[place]
        return [start if is_calendar(self.dataset.frequency) else start + self.time_of_day]

    def _row(self, place, nulls=1):
        rng = self.rng
        values = {
            float: rng.randint(-4, 40) / 4,  # quarters add up exactly, in any order
            int: rng.choice([0, 0, 1, 2, 3, -1, 12]),
            bool: rng.random() < 0.3,
            str: rng.choice(["up", "down", "it's flat"]),
        }
        row = {
            column: None if rng.random() < nulls * self.mess / 2 else values[kind]
            for column, kind in self.dataset.columns.items()
        }
        if self.dataset.frequency == "events":
            wall = self.world.wall(place + rng.choice([-1, 0, 0, 0, 1]))
            row["observed_at"] = (
                wall.date() if self.dataset.observed_by == "day" else self.dataset.instant(wall)
            )
        return row

    def _revised(self, old, place):
        rng, new = self.rng, self._row(place)
        if rng.random() < 0.05 + self.mess:
            return rng.choice([dict.fromkeys(new), new | dict.fromkeys(self.dataset.columns)])
        if old is None or rng.random() < 0.4:
            return new
        column = rng.choice(list(new))
        return rng.choice([old, old | {column: new[column]}])
