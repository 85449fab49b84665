"""When a derived dataset has its vintages, and what each may see of the inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from asknown._per_vintage.digests import digests
from asknown._per_vintage.vintage import Both
from asknown._query.cutoff import Cutoff
from asknown._storage.budget import Budget
from asknown._storage.columns import integers
from asknown._storage.dataset import Dataset
from asknown._storage.keys import KeyRange
from asknown._storage.layout import DIGEST
from asknown._time.clock import Clock
from asknown._time.duration import DAY
from asknown._time.times import Array, Times
from asknown._time.zones import to_utc, to_wall


@dataclass(frozen=True)
class Timetable:
    """A cutoff may be a date or an instant. Neither kind may show a vintage before it shows all of its inputs."""

    clock: Clock
    """The derived dataset's own."""
    inputs: Sequence[Dataset]
    given: Sequence[int] | None
    """The releases that the user asked for, if not one for each of the inputs'."""
    budget: Budget

    @cached_property
    def releases(self) -> Array:
        """The derived dataset's releases, in order. They begin once every input has begun."""
        following = [self.following(dataset.spec.clock, dataset.releases) for dataset in self.inputs]
        releases = np.unique(
            np.concatenate(following) if self.given is None else np.array(self.given, np.int64)
        )
        return releases[releases >= max(times.min(initial=np.iinfo(np.int64).max) for times in following)]

    @cached_property
    def digests(self) -> Array:
        """For each release, a digest of all that its vintage can see."""
        limits = _first_cutoffs(self.clock, self.releases)
        seen = [np.minimum(*map(dataset.spec.clock.visible, limits)) for dataset in self.inputs]
        each = (
            digests(dataset, times, self.budget) for dataset, times in zip(self.inputs, seen, strict=True)
        )
        return reduce(np.add, each).view(np.int64)

    def following(self, clock: Clock, releases: Array) -> Array:
        """The derived dataset's first release that may see each of these releases of an input."""
        date, instant = _first_cutoffs(clock, releases)
        if not self.clock.by_day:
            return np.maximum(instant.micros, to_utc(date.micros, self.clock.zone))
        day = self.clock.visible(instant).astype(np.int64)
        return np.maximum(day + (self.clock.instant(day) < instant.micros), date.days)

    def cutoff(self, release: int) -> Cutoff:
        """What the vintage of this release sees."""
        own = self.clock.times(releases := np.array([release]))
        if all(dataset.spec.clock == self.clock for dataset in self.inputs):
            return Cutoff(own)
        return Both(own, bounds=tuple(map(Cutoff, _first_cutoffs(self.clock, releases))))

    def agreement(self, derived: Dataset) -> tuple[int, int | None]:
        """How many of the first vintages are stored as they should be, and the first release that is not."""
        stored = derived.digests.read(KeyRange())
        releases, count = integers(stored["released_at"]), min(len(stored), len(self.releases))
        agrees = (releases[:count] == self.releases[:count]) & (
            integers(stored[DIGEST])[:count] == self.digests[:count]
        )
        count = int(np.argmin(np.append(agrees, False)))
        return count, min(
            map(int, [*releases[count : count + 1], *self.releases[count : count + 1]]), default=None
        )


def _first_cutoffs(clock: Clock, releases: Array) -> tuple[Times, Times]:
    """The first date, and the first instant, at which each release is out."""
    days = releases if clock.by_day else to_wall(releases, clock.zone) // DAY
    return Times.of_days(days.astype(np.int32)), Times("zoned", clock.instant(releases))
