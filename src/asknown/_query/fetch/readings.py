"""Readings: each is an entity, and the time at which it reads the datasets."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from asknown._memo import Memo
from asknown._query.cutoff import Cutoff
from asknown._query.fetch.cells import Cells
from asknown._query.fetch.cursor import Cursor
from asknown._query.fetch.sweep import Sweep, Timeline
from asknown._query.values import Index, PeriodNumbers, ReleaseTimes
from asknown._storage.arrays import group_ids_from_sizes
from asknown._storage.dataset import Dataset
from asknown._time.calendar import Calendar, elapsed
from asknown._time.times import Array, Times


@dataclass(frozen=True, eq=False)
class Selection:
    """A dataset, with some of its keys fixed."""

    dataset: Dataset
    fixed: Mapping[str, str | int]
    mapped: Mapping[str, Any] = field(default_factory=dict)
    """For each key that is taken from a term, the supplied term. Its name is that of a key of the rows."""

    @cached_property
    def row_keys(self) -> dict[str, str]:
        """For each of the dataset's keys that is not fixed, the key of the rows that holds its value."""
        keys = (key for key in self.dataset.spec.keys if key not in self.fixed)
        return {key: self.mapped[key].name if key in self.mapped else key for key in keys}

    @property
    def free_keys(self) -> tuple[str, ...]:
        """The keys that the decisions must carry."""
        return tuple(key for key in self.row_keys if key not in self.mapped)


def sources_of(parts: Iterable[Any]) -> tuple[Selection, ...]:
    """The sources of some series or terms, each once."""
    return tuple(dict.fromkeys(source for part in parts for source in part.sources))


class Loaded(NamedTuple):
    cells: Cells
    entity: Index
    """For each entity that is asked about, its place among the cells' entities."""


@dataclass(eq=False)
class Readings(Memo):
    """Every lookup gets its time from here, so this is the one place that guards the cutoff."""

    loaded: Mapping[Selection, Loaded]
    counts: Array
    """How many of the readings are each entity's."""
    decided: Times | None
    cutoff: Cutoff
    limits: tuple[Times, ...]
    """The time of reading is the earliest of these and the cutoff. Each has one time, or one for each reading."""
    outcomes: bool = False
    hindsight: bool = False
    by_decision: bool = False
    """Whether the decision is among the limits. If not, a dataset's newest release stands in for a missing cutoff."""

    def __len__(self) -> int:
        return self._length

    @cached_property
    def _length(self) -> int:
        return int(self.counts.sum())

    @cached_property
    def entity(self) -> Index:
        return group_ids_from_sizes(self.counts)

    @cached_property
    def at_one_time(self) -> bool:
        return all(len(limit) == 1 for limit in self.limits)

    def cursor(self, source: Selection) -> Cursor:
        def compute() -> Cursor:
            cells, entity = self.loaded[source]
            time, counts = self._timeline(source).time, self.counts
            return Cursor(
                cells.outcomes if self.outcomes else cells, lambda: entity.repeat(counts), lambda: time
            )

        return self.remembered(source, compute)

    def sweep(self, source: Selection) -> Sweep | None:
        return self.remembered(
            ("sweep", source),
            lambda: self._timeline(source).sweep(self.cursor(source).cells, self.loaded[source].entity),
        )

    def frontier(self, source: Selection) -> Index:
        """Finds the row in force for the newest period that each reading can see."""

        def compute() -> Array:
            return sweep.frontier() if (sweep := self.sweep(source)) else self.cursor(source).frontier()

        return self.remembered(("frontier", source), compute)

    def now(self, source: Selection, calendar: Calendar) -> Array:
        """Gives each reading's time, as a position on this calendar."""
        return self.remembered(
            ("now", source, calendar),
            lambda: elapsed(self._earliest(map(calendar.position, self._limits(source)))),
        )

    def decision(self, calendar: Calendar) -> Array:
        decided = self.decided
        assert decided is not None
        return self.remembered(("decision", calendar), lambda: calendar.position(decided))

    def own_period(self, calendar: Calendar) -> PeriodNumbers:
        decided = self.decided
        assert decided is not None
        return self.remembered(("own period", calendar), lambda: calendar.period_holding(decided))

    def take(self, index: Index) -> Readings:
        return Subset(self, index)

    def in_vintage(self, source: Selection, time: ReleaseTimes) -> Readings:
        """Gives the same readings, but they see `source` only up to these earlier release times."""
        cursor = self.cursor(source)
        earlier = Subset(self, np.arange(len(self)))
        earlier.at_one_time = False
        earlier.remember(source, cursor.at(np.minimum(time, cursor.time)))
        return earlier

    def forget_lookups(self) -> None:
        """Drops all that was looked up in any source.

        Points refer back to their readings, so otherwise only the garbage collector would free them.
        """
        for key, value in list(self._memo.items()):
            if isinstance(value, Memo | Cursor) or (isinstance(key, tuple) and Selection in map(type, key)):
                del self._memo[key]

    def _timeline(self, source: Selection) -> Timeline:
        clock, limits = source.dataset.spec.clock, self._limits(source)
        return self.remembered(
            ("timeline", clock, limits[-1].micros.item()),
            lambda: Timeline(self._earliest(map(clock.visible, limits)), self.counts),
        )

    def _limits(self, source: Selection) -> tuple[Times, ...]:
        dataset, cutoff = source.dataset, self.cutoff
        if self.by_decision or cutoff.time is not None:
            return *self.limits, cutoff.limit(dataset)
        return *self.limits, dataset.spec.clock.times(np.array([cutoff.last_visible(dataset)]))

    def _earliest(self, times: Any) -> Array:
        earliest = reduce(np.minimum, times)
        return earliest if len(earliest) == len(self) else np.repeat(earliest, len(self))


class Subset(Readings):
    """Some of a parent's readings. It takes from the parent only what is asked for."""

    def __init__(self, parent: Readings, index: Index) -> None:
        flags = parent.outcomes, parent.hindsight, parent.by_decision
        super().__init__(parent.loaded, parent.counts, None, parent.cutoff, (), *flags)
        self.parent, self._index, self.at_one_time = parent, index, parent.at_one_time

    def __len__(self) -> int:
        return len(self.index)

    @cached_property
    def index(self) -> Index:
        """Which of the parent's readings each of these is."""
        return self._index

    def sweep(self, source: Selection) -> None:
        return None

    def cursor(self, source: Selection) -> Cursor:
        return self.remembered(source, lambda: self.parent.cursor(source).take(self.index))

    def now(self, source: Selection, calendar: Calendar) -> Array:
        return self.parent.now(source, calendar).take(self.index)

    def decision(self, calendar: Calendar) -> Array:
        return self.parent.decision(calendar).take(self.index)

    def own_period(self, calendar: Calendar) -> PeriodNumbers:
        return self.parent.own_period(calendar).take(self.index)


class Repeated(Subset):
    """Each of the parent's readings, several times over."""

    def __init__(self, parent: Readings, counts: Array) -> None:
        super().__init__(parent, counts)
        self.counts = counts

    def __len__(self) -> int:
        return self._length

    @cached_property
    def index(self) -> Index:
        return group_ids_from_sizes(self.counts)

    def cursor(self, source: Selection) -> Cursor:
        return self.remembered(source, lambda: self.parent.cursor(source).repeat(self.counts))
