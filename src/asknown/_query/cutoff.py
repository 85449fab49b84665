"""How far a view may read, and what its times mean on the clocks of the datasets that it reads."""

import time as system
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from asknown._storage.dataset import Dataset
from asknown._time.clock import Clock
from asknown._time.duration import DAY, HOUR
from asknown._time.parse import read_time
from asknown._time.times import BadTime, Times
from asknown._time.zones import to_wall
from asknown.errors import InputError

_FIRST_ZONE_LEAD = 14 * HOUR


@dataclass(frozen=True)
class Cutoff:
    """The time that the user gave or, with none, the moment at which the view was made."""

    time: Times | None
    made_at: int = field(default_factory=lambda: system.time_ns() // 1000)
    """In UTC microseconds."""

    @classmethod
    def of(cls, time: object) -> Cutoff:
        """From what the user gave, which may be None."""
        return cls(None if time is None else read_time(time, "The cutoff"))

    @property
    def text(self) -> str | None:
        """The time that the user gave, in ISO form."""
        return None if self.time is None else self.time.text()

    def interpreted(self, datasets: Iterable[Dataset]) -> Cutoff:
        """The same cutoff with one meaning for all these datasets."""
        return self if self.time is None else replace(self, time=interpret(self.time, datasets, "The cutoff"))

    def limit(self, dataset: Dataset) -> Times:
        """No release of the dataset is read that was not out by this time."""
        if self.time is not None:
            return self.time
        return self.present(dataset.spec.clock, bool(dataset.manifest.assumptions))

    def present(self, clock: Clock, is_assumed: bool) -> Times:
        """The moment at which the view was made, for releases on this clock."""
        now = np.array([self.made_at])
        if not clock.by_day:
            return Times("zoned", now)
        # A stated release has happened, wherever its publisher is. An assumed one waits for its day.
        wall = to_wall(now, clock.zone) if is_assumed else now + _FIRST_ZONE_LEAD
        return Times("date", wall // DAY * DAY)

    def last_visible(self, dataset: Dataset) -> int:
        """The time of reading, as a release. With no cutoff, it is the newest release that has happened."""
        limit, clock = self.limit(dataset), dataset.spec.clock
        if clock.by_day and limit.kind == "date":
            visible = limit.micros.item() // DAY
        else:
            visible = int(clock.visible(interpret(limit, [dataset], "The cutoff"))[0])
        if self.time is not None or (newest := newest_release(dataset, visible)) is None:
            return visible
        return newest

    def scoring_time(self, datasets: Iterable[Dataset]) -> Times:
        """The cutoff or, with none, the earliest time that sees all that can be read of these datasets."""
        if self.time is not None:
            return self.time
        newest = [(dataset.spec.clock, np.array([self.last_visible(dataset)])) for dataset in datasets]
        if all(clock.by_day for clock, _ in newest):
            return Times("date", np.array([max((release[0] for _, release in newest), default=0) * DAY]))
        latest = max(clock.instant(release)[0] for clock, release in newest)
        return Times("zoned", np.array([min(latest, self.made_at)]))


EVERYTHING = Cutoff(None, 10_000 * 365 * DAY)
"""This reads every stored release, even one that is assumed to lie in the future."""


def interpret(times: Times, datasets: Iterable[Dataset], what: str) -> Times:
    """The times with one meaning for all these datasets, or a refusal."""
    if times.kind != "zoneless":
        return times
    datasets = list(datasets)
    kinds = {dataset.spec.dated_by: dataset.name for dataset in datasets}
    if len(kinds) > 1:
        raise InputError(
            f"{what}: {times.text()} has no zone, so it would be the end of a day for {kinds['day']!r} and an "
            f"instant for {kinds['instant']!r}. Give dates (in pandas, .dt.date), or timestamps with a zone."
        )
    for dataset in datasets:
        try:
            times = dataset.spec.clock.interpret(times)
        except BadTime as error:
            raise InputError(f"{what}, reading {dataset.name!r}: {error}") from None
    return times


def newest_release(dataset: Dataset, time: int) -> int | None:
    """The dataset's last release at or before this one, if it has any."""
    edges = dataset.release_range
    if edges is None or time < edges[0]:
        return None
    if time >= edges[1]:
        return edges[1]
    return int(dataset.releases[np.searchsorted(dataset.releases, time, "right") - 1])


def starts_later(dataset: Dataset, time: int) -> str | None:
    """Says so, if nothing of the dataset was out by this release time."""
    if dataset.release_range is None or dataset.release_range[0] <= time:
        return None
    return f"the archive of {dataset.name!r} starts on {dataset.spec.clock.text(dataset.release_range[0])}"
