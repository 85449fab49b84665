"""Facts about a dataset as a whole, which no one range of its entities can tell."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from asknown._memo import Memo
from asknown._query.cutoff import newest_release
from asknown._query.fetch.cells import NO_PERIOD, Cells
from asknown._query.fetch.scan import Scan
from asknown._query.fetch.vintages import own_opening_stock
from asknown._storage.arrays import starts
from asknown._storage.budget import Budget
from asknown._storage.dataset import Dataset
from asknown._time.times import Array


class Steps(NamedTuple):
    """A value for each of some keys, which are in order."""

    keys: Array
    values: Array

    @classmethod
    def of(cls, combine: np.ufunc, keys: Array, values: Array) -> Steps:
        """Combines the values of equal keys."""
        codes, distinct = pd.factorize(keys, sort=True)
        found = np.empty(len(distinct), values.dtype)
        found[codes] = values
        combine.at(found, codes, values)
        return cls(distinct, found)


class Extent(NamedTuple):
    """How far a dataset had gone by some time."""

    periods: Array
    """Those in which some entity had an outcome, in order."""
    release: int
    """Its newest release."""
    spacing: int = 1
    """On irregular data, the longest that an entity usually goes without an observation, in periods."""


class SharedDates(NamedTuple):
    """The dates of irregular data that most of the entities then reporting have."""

    periods: Array
    share: float
    """The share of all observations that lie on them."""


@dataclass(eq=False)
class Survey(Memo):
    """Each fact takes one scan of the dataset, and is then kept. It pickles with what it has found."""

    dataset: Dataset

    def releases(self) -> Array:
        """Every time at which anything was stated, in order."""
        return self.dataset.releases

    def reached(self) -> Steps:
        """For each period, when the dataset first had an outcome for it or for a later one."""

        def read(stated: Cells) -> Steps:
            cells = stated.outcomes
            return Steps.of(np.minimum, cells.period[:-1], cells.first_valued(None))

        def compute() -> Steps:
            periods, first = Steps.of(np.minimum, *self._joined(None, read))
            return Steps(periods, np.minimum.accumulate(first[::-1])[::-1])

        return self._kept("reached", compute)

    def slowest(self, column: str | None) -> Steps:
        """From each release time on, the longest delay that a first release of the column had had by then.

        An opening stock has no true first releases. Until there is one, its shortest delay stands in.
        """

        def read(cells: Cells) -> tuple[Array, ...]:
            first, delay, is_history = delays(cells, column)
            true, stock = (which & (first < cells.never) for which in (~is_history, is_history))
            return *Steps.of(np.maximum, first[true], delay[true]), *Steps.of(
                np.minimum, first[stock], delay[stock]
            )

        def compute() -> Steps:
            found = self._joined(column, read)
            true, stock = Steps.of(np.maximum, *found[:2]), Steps.of(np.minimum, *found[2:])
            before = stock.keys < true.keys[0] if len(true.keys) else slice(None)
            longest = np.minimum.accumulate(stock.values[before]), np.maximum.accumulate(true.values)
            return Steps(np.concatenate([stock.keys[before], true.keys]), np.concatenate(longest))

        return self._kept(("slowest", column), compute)

    def extent(self, column: str | None, time: int) -> Extent:
        """What the dataset held of the column at this release time."""

        def read(stated: Cells) -> tuple[Array, Array]:
            cells = stated.outcomes
            spacing = (
                np.empty(0, np.int64) if cells.dataset.spec.is_calendar else spacings(cells, column, time)
            )
            return pd.unique(cells.period_of(_standing(cells, column, time))), spacing[spacing > 0]

        def compute() -> Extent:
            periods, spacing = self._joined(column, read)
            usual = int(np.sort(spacing)[len(spacing) // 2]) if len(spacing) else -NO_PERIOD // 8
            return Extent(np.unique(periods), newest_release(self.dataset, time) or 0, usual)

        return self._kept(("extent", column, time), compute)

    def shared_dates(self, time: int) -> SharedDates:
        """A date is shared if it has more than half of the entities that have dates on or around it."""

        def read(cells: Cells) -> tuple[Array, ...]:
            rows = _standing(cells, None, time)
            period, first = cells.period_of(rows), starts([cells.entity_of_row[rows]], len(rows))
            return *np.unique(period, return_counts=True), period[first], period[np.roll(first, -1)]

        def compute() -> SharedDates:
            periods, counts, first, last = self._joined(None, read)
            dates, place = np.unique(periods, return_inverse=True)
            having = np.bincount(place, counts, len(dates))
            reporting = np.searchsorted(np.sort(first), dates, "right") - np.searchsorted(
                np.sort(last), dates
            )
            is_shared = 2 * having > reporting
            return SharedDates(dates[is_shared], having[is_shared].sum() / having.sum() if len(dates) else 1)

        return self._kept(("shared dates", time), compute)

    def _joined(self, column: str | None, read: Callable[[Cells], tuple[Array, ...]]) -> list[Array]:
        scan = Scan(
            self.dataset, Budget.with_cache(self.dataset.cache.limit), None if column is None else [column]
        )
        return [np.concatenate(parts) for parts in zip(*scan.map(read), strict=True)]

    def _kept[T: tuple[object, ...]](self, key: Hashable, compute: Callable[[], T]) -> T:
        def size(found: T) -> int:
            return sum(getattr(part, "nbytes", 8) for part in found)

        dataset = self.dataset
        return self.remembered(key, lambda: dataset.cache.get((dataset.identity, key), compute, size))


class Surveys:
    """One survey for each dataset of a query."""

    def __init__(self) -> None:
        self._of: dict[Dataset, Survey] = {}
        self.preparations: list[Callable[[], object]] = []
        """The facts that the query is sure to need. They are found once, before its tasks are handed out."""

    def of(self, dataset: Dataset) -> Survey:
        """The dataset's survey."""
        return self._of.setdefault(dataset, Survey(dataset))

    def need_releases(self, dataset: Dataset) -> None:
        """Notes that the query needs the dataset's list of releases."""
        self.preparations.append(self.of(dataset).releases)


def delays(cells: Cells, column: str | None) -> tuple[Array, Array, Array]:
    """For each cell: its first release, how long after its end that came, and whether it is opening stock."""
    spec, period, first = cells.dataset.spec, cells.period[:-1], cells.first_valued(column)
    delay = first - spec.clock.release_by(spec.calendar.end(period), spec.calendar)
    return first, delay, period <= own_opening_stock(cells.stated or cells, column).take(cells.entity_of_cell)


def spacings(cells: Cells, column: str | None, time: int) -> Array:
    """For each entity, the most periods between two of its values that were out by this release time."""
    out = np.flatnonzero(cells.first_valued(column) <= time)
    entity, longest = cells.entity_of_cell[out], np.zeros(len(cells.entity_rows) - 1, np.int64)
    np.maximum.at(longest, entity[1:], np.diff(cells.period[out]) * (entity[1:] == entity[:-1]))
    return longest


def _standing(cells: Cells, column: str | None, time: int) -> Array:
    return np.flatnonzero(
        (cells.release <= time) & ((cells.superseded > time) & cells.has_value(column))[:-1]
    )
