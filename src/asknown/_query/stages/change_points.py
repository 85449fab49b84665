"""The times at which `across` asks about each entity.

Where every decision has a time of its own, asking about every entity at every time would cost their product.
But most terms can change only when their entity has a release, or when one of its periods or events enters
or leaves a window. Between those times an entity's answers are kept.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from asknown._model import nodes
from asknown._model.given import OfDecision
from asknown._model.nodes import Call, Node
from asknown._query.evaluate.terms import Picked, Term, Timing, leaves
from asknown._query.fetch.cells import Cells
from asknown._query.fetch.readings import Selection
from asknown._query.fetch.scan import Scan
from asknown._query.plan.job import Job
from asknown._query.plan.rows import Rows
from asknown._query.stages.peers import Roster
from asknown._query.stages.spells import Spells, first_from
from asknown._storage.arrays import slices, starts
from asknown._time.calendar import elapsed
from asknown._time.duration import Duration
from asknown._time.tabulating import table_of
from asknown._time.times import Array, Times

_STEPWISE = ("latest", "first", "at", "observed_at", "released_at", "rolling", "expanding")
# About how often one stored row changes an answer: when it is released, and when it enters and leaves.
_CHANGES_A_ROW = 3


def lengths_in(expressions: Sequence[Node], terms: Sequence[Term]) -> list[Duration] | None:
    """The durations that these expressions look back by, or None if they may change at any time."""
    picks = [leaf.picked if isinstance(leaf, Timing) else leaf for term in terms for leaf in leaves(term)]
    sources, lengths = [source for term in terms for source in term.sources], []
    if any(source.mapped for source in sources):
        return None
    # A filled series moves on when a period becomes overdue, which no release of its entity marks.
    if any(isinstance(pick, Picked) and (pick.series.is_filled or not pick.series.causal) for pick in picks):
        return None
    for part in (part for node in expressions for part in nodes.walk(node)):
        if isinstance(part, OfDecision) and part.operator != "key":
            return None
        if isinstance(part, nodes.Label):  # on a calendar, it depends only on the decision's period
            if not all(source.dataset.spec.is_calendar for source in sources):
                return None
        elif isinstance(part, Call) and part.shape != "series" and part.operator not in _STEPWISE:
            return None
        elif isinstance(part, Call):
            if isinstance(part.options.get("offset"), Duration):
                return None
            lengths += [
                each for each in (*part.arguments, *part.options.values()) if isinstance(each, Duration)
            ]
    return lengths


@dataclass(frozen=True)
class ChangePoints:
    roster: Roster
    sources: Sequence[Selection]
    deciding: Collection[Selection]
    """Those of the sources that decide whether an entity is a peer, once it is known."""
    lengths: Sequence[Duration] | None
    """With None, every entity is asked about at every time."""
    job: Job
    times: Rows
    """The distinct times, in order."""

    def divided(self, most: int) -> Iterator[tuple[slice, Spells]]:
        """Ranges of the times that take about `most` spells, each with the spells of being a peer or not."""
        entities, count = len(self.roster), self.times.length
        changes, for_all = _likely_changes(self.sources), np.ones(count, bool)
        if self.lengths is not None and not self.times.cutoffs and entities * count > 2 * changes:
            for_all = self._shared_changes(self._decided)
        if for_all.all():
            for part in slices(np.full(count, entities), most):
                yield part, Spells.of_each_time(entities, part.stop - part.start)
            return
        # Each range reads the sources anew, so there are only as many as the larger of the two steps needs.
        changes = max(_likely_changes(self.deciding), _likely_changes(self._others))
        for part in slices(np.where(for_all, entities, changes // count + 1), most):
            yield part, self._spells(self._decided.take(part), for_all[part])

    def cut(self, spells: Spells, part: slice) -> Spells:
        """Cuts the peers' spells wherever the other sources change. Short ones are just asked about each time."""
        times, others = self._decided.take(part), list(filter(self._is_own, self._others))
        count, first = len(times), spells.entity * len(times) + spells.start
        if (spells.stop - spells.start - 1).sum() <= _likely_changes(others) * count // self.times.length:
            return spells.listed()
        changes = (places for source in others for places in self._changes(source, times))
        cut = Spells.starting_at(_distinct([first, *changes]), count)
        inside = spells.holding(cut.entity, cut.start, len(self.roster))
        return cut._replace(stop=np.minimum(cut.stop, spells.stop.take(inside))).where(inside >= 0)

    @property
    def _decided(self) -> Times:
        assert self.times.decided is not None
        return self.times.decided

    @property
    def _others(self) -> list[Selection]:
        return [source for source in self.sources if source not in self.deciding]

    def _spells(self, times: Times, for_all: Array) -> Spells:
        count, shared = len(times), np.union1d(np.flatnonzero(for_all), 0)
        first = np.arange(len(self.roster)) * count
        places = [(first[:, None] + shared).ravel()]
        for source, release in self.roster.first.items():
            places.append(first + np.searchsorted(source.dataset.spec.clock.visible(times), release) % count)
        for source in filter(self._is_own, self.deciding):
            places += self._changes(source, times)
        return Spells.starting_at(_distinct(places), count)

    def _is_own(self, source: Selection) -> bool:
        """Whether each of its entities is one of the roster's. Otherwise its changes count for them all."""
        return {*source.free_keys} == {*self.roster.entities.column_names}

    def _shared_changes(self, times: Times) -> Array:
        found = np.zeros(len(times), bool)
        found[0] = True
        for source in self.sources:
            spec = source.dataset.spec
            if spec.is_calendar:
                found |= starts([spec.calendar.period_holding(times)], len(times))
            for line in self._lines(source, times):
                # Where clocks go back or months end, a later time can lie earlier on the line.
                behind = line < np.maximum.accumulate(line)
                found |= behind | np.roll(behind, 1)
                if spec.is_events:
                    found |= starts([np.clip(line - spec.begins, -2, 1)], len(times))
            if not self._is_own(source):
                found[np.concatenate(self._changes(source, times))] = True
        return found

    def _lines(self, source: Selection, times: Times) -> list[Array]:
        """Where each time lies on the source's calendar and, on events, where each of its windows starts."""
        spec = source.dataset.spec
        if spec.observed_by is None:
            return []
        position = spec.calendar.position(times)
        now, lengths = elapsed(position), self.lengths if spec.is_events else ()
        return [
            position,
            *(spec.calendar.add(now, length, -1) - (now - position) for length in lengths or ()),
        ]

    def _changes(self, source: Selection, times: Times) -> list[Array]:
        """Each change, as its entity times the number of times, plus the first time that sees it."""
        spec, count = source.dataset.spec, len(times)
        visible, calendar = spec.clock.visible(times), spec.calendar
        lines = list(map(np.maximum.accumulate, self._lines(source, times)))
        scan = Scan.of_source(source, self.job.budget, self.job.columns[source.dataset])

        def read(cells: Cells) -> Array:
            entity = np.zeros(len(cells.entity_rows) - 2, np.int64)
            if self._is_own(source):
                entity = self.roster.find(cells.entities, len(entity))
            rows = scan.selects(cells, np.flatnonzero(entity.take(cells.entity_of_row) >= 0))
            first = entity.take(cells.entity_of_row.take(rows)) * count
            released = first_from(visible, cells.release.take(rows))
            found = [(first + released).compress(released < count)]
            if lines:
                observed = cells.observed_of_row.take(rows)
                listed, at = table_of(observed) or (observed, np.arange(len(rows)))
                for crossing in crossings(calendar.period_of(listed)):
                    time = crossing.take(at, mode="clip")
                    found.append((first + time).compress((time < count) & (time != released)))
            return _distinct(found)

        def crossings(period: Array) -> Iterator[Array]:
            """The times at which these periods enter and leave the windows."""
            edges = [(line, calendar.start(period)) for line in lines]
            if not spec.is_events:
                edges += [(lines[0], calendar.add(calendar.end(period), each)) for each in self.lengths or ()]
            for line, edge in edges:
                yield (time := np.searchsorted(line, edge))
                # A window may or may not include its edge, so the times on it and just after it both count.
                if (line.take(time, mode="clip") == edge).any():
                    yield np.searchsorted(line, edge, "right")

        return scan.map(read)


def _likely_changes(sources: Collection[Selection]) -> int:
    return _CHANGES_A_ROW * sum(source.dataset.files.rows for source in sources)


def _distinct(parts: Sequence[Array]) -> Array:
    places = np.concatenate(parts)
    places.sort()
    return places.compress(starts([places], len(places)))
