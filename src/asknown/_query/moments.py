"""Checks cutoffs and decision times against the clocks of the datasets that a query reads."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from asknown._storage.dataset import Dataset
from asknown._time.duration import DAY
from asknown._time.times import BadTime, Times
from asknown.errors import InputError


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


def last_visible(dataset: Dataset, cutoff: Times | None) -> int:
    """The latest release that a view may see."""
    if cutoff is None:
        return dataset.release_range[1] if dataset.release_range else 0
    clock = dataset.spec.clock
    if clock.by_day and cutoff.kind == "date":
        return cutoff.micros.item() // DAY
    return int(clock.visible(interpret(cutoff, [dataset], "The cutoff"))[0])


def newest_release(datasets: Iterable[Dataset]) -> Times:
    """The earliest time that sees all that these datasets hold."""
    newest = [(dataset.spec.clock, np.array([last_visible(dataset, None)])) for dataset in datasets]
    if all(clock.by_day for clock, _ in newest):
        return Times("date", np.array([max((release[0] for _, release in newest), default=0) * DAY]))
    return Times("zoned", np.array([max(clock.instant(release)[0] for clock, release in newest)]))


def starts_later(dataset: Dataset, time: int) -> str | None:
    """Says so, if nothing of the dataset was out by this release time."""
    if dataset.release_range is None or dataset.release_range[0] <= time:
        return None
    return f"the archive of {dataset.name!r} starts on {dataset.spec.clock.text(dataset.release_range[0])}"
