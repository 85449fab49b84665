"""Which periods of which entities each release may have changed, for a statistic across the entities."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from asknown._query.fetch.cells import NO_PERIOD, Cells
from asknown._query.fetch.readings import Selection
from asknown._query.fetch.scan import Scan
from asknown._query.fetch.survey import Steps, Survey
from asknown._query.plan.job import Job
from asknown._query.stages.clocks import translated
from asknown._query.stages.peers import Roster
from asknown._query.stages.spells import Spells
from asknown._storage.arrays import expand_ranges, group_ids, slices, starts
from asknown._storage.dataset import Dataset
from asknown._storage.snapshots import NEVER
from asknown._storage.sorting import sort_order
from asknown._time.calendar import Calendar
from asknown._time.clock import Clock
from asknown._time.times import Array


class Versions(NamedTuple):
    """In order: each period, with each release that may have changed it."""

    period: Array
    release: Array
    spells: Spells
    """The runs of versions through which each entity stays the same."""


class _Changes(NamedTuple):
    """Each says that a release changed an entity's period, or with -1 every entity's."""

    entity: Array
    release: Array
    period: Array
    goes_on: Array
    """Whether it may have changed all the later periods too."""


@dataclass(frozen=True)
class History:
    """Periods are on the statistic's calendar, and releases are on its clock."""

    roster: Roster
    calendar: Calendar
    clock: Clock
    sources: Sequence[Selection]
    """Those of the series that is compared."""
    others: Sequence[Selection]
    """Those of `by` and `where`. They may be read at a period's end, and so change the period of their release."""
    job: Job
    outcomes: bool
    is_causal: bool
    """Whether a release can change only its own period and later ones."""
    is_pointwise: bool
    """Whether a value depends only on its own period."""
    is_filled: bool
    """Whether a missing value is filled once it is overdue."""

    def versions(self, most: int) -> Iterator[Versions]:
        """Up to `most` at a time. A period has no version before some entity has a release for it."""
        found = [first for source in self.sources for first in self._map(source, self._first_releases)]
        periods, born = Steps.of(np.minimum, *map(np.concatenate, zip(*found, strict=True)))
        reached = np.minimum.accumulate(born[::-1])[::-1]
        read = partial(self._changes, Steps(periods, reached))
        changes = [part for source in (*self.sources, *self.others) for part in self._map(source, read)]
        changes += [self._overdue(source.dataset) for source in self.sources if self.is_filled]
        entity, release, period, goes_on = map(np.concatenate, zip(*changes, strict=True))
        low = np.searchsorted(periods, period)
        high = np.where(goes_on, np.searchsorted(reached, release, "right"), low + 1)

        # A version is a whole number that sorts by period and then by release.
        releases, rank = np.unique(np.concatenate([born, release]), return_inverse=True)
        first, rank = np.arange(len(periods)) * len(releases) + rank[: len(born)], rank[len(born) :]
        edges = np.bincount(low, minlength=len(periods) + 1) - np.bincount(
            np.maximum(low, high), minlength=len(periods) + 1
        )
        for part in slices(np.cumsum(edges)[:-1] + len(self.roster), most * len(self.roster)):
            start = np.maximum(low, part.start)
            place, change = expand_ranges(start, np.maximum(np.minimum(high, part.stop) - start, 0))
            is_born = born[place] <= release[change]
            numbers = np.concatenate([first[part], (place * len(releases) + rank[change])[is_born]])
            who = np.concatenate([np.full(part.stop - part.start, -1), entity[change[is_born]]])
            distinct = np.unique(numbers)
            column = np.searchsorted(distinct, numbers)
            for at in range(0, len(distinct), most):
                place, number = np.divmod(distinct[at : at + most], len(releases))
                changed, inside = (
                    np.zeros((len(self.roster) + 1, len(place)), bool),
                    column // most == at // most,
                )
                changed[who[inside], column[inside] - at] = changed[-1, 0] = True
                spells = Spells.starting_at(np.flatnonzero(changed[:-1] | changed[-1]), len(place))
                yield Versions(periods[place], releases[number], spells)

    def _map[T](self, source: Selection, read: Callable[[Selection, Cells, Array], T]) -> list[T]:
        """Gives `read` each range of the source's cells, and the rows that have its fixed keys."""
        scan = Scan.of_source(source, self.job.budget, self.job.columns[source.dataset])

        def each(stated: Cells) -> T:
            cells = stated.outcomes if self.outcomes and source in self.sources else stated
            return read(source, cells, scan.selects(cells, np.arange(len(cells))))

        return scan.map(each)

    def _first_releases(self, source: Selection, cells: Cells, rows: Array) -> Steps:
        rows = rows[cells.starts_cell[rows]]
        return Steps.of(np.minimum, self._periods(cells, rows), self._releases(cells, rows))

    def _changes(self, reached: Steps, source: Selection, cells: Cells, rows: Array) -> _Changes:
        """`reached` says when each period or a later one was first released, which needs no change of its own."""
        spec, release = cells.dataset.spec, self._releases(cells, rows)
        entity, goes_on = np.full(len(rows), -1), np.ones(len(rows), bool)
        if not self.is_causal:
            if source in self.sources:  # a release that repeats all its values is a vintage too
                release = translated(cells.dataset.releases, spec.clock, self.clock).astype(np.int64)
            release = np.unique(release)
            return _Changes(
                np.full(len(release), -1),
                release,
                np.full(len(release), NO_PERIOD),
                np.ones(len(release), bool),
            )
        if source in self.others:
            period = self.calendar.period_holding(spec.clock.times(cells.release[rows])) - 1
            if spec.frequency not in ("records", "events"):
                period = np.minimum(period, self._periods(cells, rows))
        else:
            period = self._periods(cells, rows)
            if {*source.free_keys} == {*self.roster.entities.column_names}:
                entity = self.roster.find(cells.entities, len(cells.entities)).take(cells.entity_of_row[rows])
            if (
                self.is_pointwise
            ):  # only a value that comes or goes can make an entity missing from later periods
                held = [
                    cells.has_value(name)[:-1]
                    for name in cells.dataset.manifest.columns
                    if name in cells.table.column_names
                ]
                goes_on = (starts(held, len(cells)) | cells.starts_cell)[rows]
        is_late = release > np.append(reached.values, NEVER).take(np.searchsorted(reached.keys, period))
        order = np.flatnonzero(is_late)
        order = order[sort_order([entity[order], release[order], period[order]], len(order))]
        # Of an entity's changes in one release, none is needed after the first that goes on.
        opens = starts([entity[order], release[order]], len(order))
        before = np.cumsum(goes_on[order]) - goes_on[order]
        order = order[before == before[opens].take(group_ids(opens))]
        return _Changes(entity[order], release[order], period[order], goes_on[order])

    def _overdue(self, dataset: Dataset) -> _Changes:
        """Any release may fill, for any entity, the periods that need not have been overdue at the one before."""
        survey, clock = Survey(dataset), dataset.spec.clock
        columns = self.job.columns[dataset] or dataset.manifest.columns
        slowest = max(survey.slowest(name).values.max(initial=0) for name in columns)
        releases = dataset.releases.astype(np.int64)
        period = self.calendar.period_holding(clock.times(releases[:-1] - slowest - 1)) - 1
        release = translated(releases[1:], clock, self.clock).astype(np.int64)
        return _Changes(np.full(len(release), -1), release, period, np.ones(len(release), bool))

    def _periods(self, cells: Cells, rows: Array) -> Array:
        stored, period = cells.dataset.spec.calendar, cells.period_of(rows)
        return period if stored.unit == self.calendar.unit else self.calendar.containing(stored, period)

    def _releases(self, cells: Cells, rows: Array) -> Array:
        return translated(cells.release[rows], cells.dataset.spec.clock, self.clock).astype(np.int64)
