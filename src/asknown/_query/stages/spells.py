"""Statistics across entities whose values each last for a spell of some times: of decisions, or of releases."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from asknown._query.evaluate.event_windows import EventValues, EventWindows
from asknown._query.evaluate.lifetimes import Lifetimes
from asknown._query.evaluate.statistics import Statistic
from asknown._query.fetch.search import SortedGroups
from asknown._query.stages.groups import PER_MEMBER, Groups
from asknown._query.values import blank, defined
from asknown._storage.arrays import expand_ranges, ranges, starts, successors
from asknown._storage.sorting import sort_order
from asknown._time.tabulating import tabulated
from asknown._time.times import Array

_ADDING = ("sum", "mean", "std", "zscore")
# Up to this mean length, listing a spell at each of its times is quicker than following its start and its end.
_SHORT = 4


class Spells(NamedTuple):
    """In order of entity and time: each entity, from one of the times up to but not including another."""

    entity: Array
    start: Array
    stop: Array

    @classmethod
    def of_each_time(cls, entities: int, times: int) -> Spells:
        start = np.tile(np.arange(times), entities)
        return cls(np.arange(entities).repeat(times), start, start + 1)

    @classmethod
    def starting_at(cls, places: Array, times: int) -> Spells:
        """A place is an entity times the number of times, plus a time. They are distinct and in order."""
        entity = places // times
        start = places - entity * times
        return cls(entity, start, successors(start, starts([entity], len(entity)), times))

    def where(self, keep: Array) -> Spells:
        return self if keep.all() else Spells(*(column.compress(keep) for column in self))

    def listed(self) -> Spells:
        """With a spell for each of their times."""
        lengths = self.stop - self.start
        if (lengths == 1).all():
            return self
        start = ranges(self.start, lengths)
        return Spells(self.entity.repeat(lengths), start, start + 1)

    def holding(self, entity: Array, time: Array, entities: int) -> Array:
        """Which spell has each of these entities at that time, or -1. The entity -1 has none."""
        first = np.searchsorted(self.entity, np.arange(-1, entities + 1))
        spell = SortedGroups(self.start, first).last_at_most(entity + 1, time)
        return np.where(
            (spell >= first.take(entity + 1)) & (time < np.append(self.stop, 0).take(spell)), spell, -1
        )


def first_from(line: Array, values: Array) -> Array:
    """The first place on the sorted line that is not below each value."""
    return tabulated(line.searchsorted, values)


@dataclass(eq=False)
class Members:
    """The peers' spells, and the rows that ask about them. The group -1 is none."""

    spells: Spells
    spell_group: Array
    row_group: Array
    row_time: Array
    row_spell: Array | None
    """Which spell each row is in itself, or -1. Only a rank or a z-score needs it."""
    is_exact: bool
    """Whether sums are kept in fixed point. Only so are they the same to the last bit however long the spells."""

    def statistic(self, name: str, values: Array) -> Array:
        """Each row's answer, given a value for each spell."""
        with np.errstate(all="ignore"):
            if (self.is_exact and name in _ADDING) or self._listed is None:
                return self._over_lifetimes(name, values)
        spell, groups, group, member = self._listed
        answers = groups.statistic(name, values[spell])
        return answers.take(member if name in PER_MEMBER else group)

    @cached_property
    def _times(self) -> int:
        return int(max(self.spells.stop.max(initial=0), self.row_time.max() + 1))

    @cached_property
    def _listed(self) -> tuple[Array | slice, Groups, Array, Array] | None:
        """Each spell as a member at each of its times; then each row's group and member. None if spells are long."""
        (_, start, stop), own = self.spells, self.row_time[:0] if self.row_spell is None else self.row_spell
        lengths = (stop - start) * (self.spell_group >= 0)
        if lengths.sum() > _SHORT * max(len(lengths), len(self.row_time)):
            return None
        spell: Array | slice = slice(None)
        if not (lengths == 1).all():
            if self.row_spell is not None:
                first = np.append(np.cumsum(lengths) - lengths - start, 0).take(own)
                own = np.where((own < 0) | (self.row_group < 0), -1, first + self.row_time)
            start, spell = expand_ranges(start, lengths)
        ids = self.spell_group[spell] * self._times + start
        group = np.where(self.row_group < 0, -1, self.row_group * self._times + self.row_time)
        size = max(ids.max(initial=0), group.max()) + 1
        if size > len(ids) + len(group):  # Most groups are empty at most times.
            both = np.unique(np.append(ids, group), return_inverse=True)[1]
            ids, group = both[: len(ids)], np.where(group < 0, -1, both[len(ids) :])
            size = both.max() + 1
        return spell, Groups(ids, size), group, own

    @cached_property
    def _lifetimes(self) -> tuple[Lifetimes, Array]:
        """The rows, in order of group and time, are windows that hold the spells. Then the rows' order."""
        places = self.row_group * self._times + self.row_time
        order, first = sort_order([places], len(places)), self.spell_group * self._times
        enter, leave = (first_from(places[order], first + edge) for edge in self.spells[1:])
        return Lifetimes.of(enter, leave, len(order)), order

    def _over_lifetimes(self, name: str, values: Array) -> Array:
        lifetimes, order = self._lifetimes
        windows, found = EventWindows(EventValues(values), lifetimes), np.empty(len(order))
        if name in PER_MEMBER:
            assert self.row_spell is not None
            spell = self.row_spell[order]
            own = np.append(values, np.nan).take(spell)
            answers = _rank(windows, spell) if name == "rank" else _zscore(windows, own)
            found[order] = blank(answers, np.isnan(own))
        else:
            found[order] = blank(Statistic(name).of(windows), (windows.count() == 0) & (name != "count"))
        return blank(found, self.row_group < 0)


def _rank(windows: EventWindows, spell: Array) -> Array:
    multisets = windows.multisets()
    code = np.append(multisets.values.codes, np.int32(0)).take(spell)
    less, at_most = multisets.below(np.stack([code, code + 1]))
    return (less + at_most + 1) / 2


def _zscore(windows: EventWindows, own: Array) -> Array:
    return defined((own - Statistic("mean").of(windows)) / Statistic("std").of(windows))
