"""Finds where a cell's value came from: nearest periods first, each through all its vintages."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from asknown._query.axis import SPREAD, is_real
from asknown._query.questions import Changed
from asknown._query.readings import Points
from asknown._query.terms import Block, Latest, Picked, Term, leaves
from asknown._query.values import is_null
from asknown._time.times import Array
from asknown.audit._claims import Claims
from asknown.audit._replay import Replay, Then, picked

VERDICTS = ("correct", "revised", "unpublished", "stale", "unexplained")
CORRECT, REVISED, UNPUBLISHED, STALE, UNEXPLAINED = range(len(VERDICTS))

REACH = 12
"""How many periods are tried on each side of the one that was known, and of the decision's own."""

# The parts of an expression may be off by different counts. Up to this many parts, these are combined.
_FEW_LEAVES, _MIXED_STEPS = 3, (0, 1, -1, 2, 3)


class Origins(NamedTuple):
    verdict: Array
    released: Array
    """When the value became knowable: days, or UTC microseconds if the term is dated by instant."""
    period: Array
    """That of the term's first part, as `observed_at` is stored."""

    @classmethod
    def unknown(cls, length: int) -> Origins:
        return cls(np.full(length, float(UNEXPLAINED)), np.full(length, np.nan), np.full(length, np.nan))


@dataclass
class Search:
    """For some rows of a block. A cell is sought until the `wanted` side of its decision explains it."""

    term: Term
    block: Block
    rows: Array
    claims: Claims
    wants_past: bool
    screened: Array
    """The verdicts so far, which a leak's origin must agree with."""

    def run(self) -> Origins:
        self.past, self.future = Origins.unknown(len(self.rows)), Origins.unknown(len(self.rows))
        wanted, other = (self.past, self.future) if self.wants_past else (self.future, self.past)
        trials = [_Trial(self, replay) for replay in Replay.ways(self.term, self.block)]
        is_missing = is_null(self.claims.values)
        cells, width = np.arange(len(self.rows)), 1
        while len(cells) and trials:
            for trial in list(trials):
                if len(cells) and not trial.attempt(cells, min(width, SPREAD // len(cells) + 1)):
                    trials.remove(trial)
                cells = cells[wanted.verdict[cells] == UNEXPLAINED]
            # Any period that is not out is null, so only a withdrawal of its own can explain a null.
            cells, width = cells[~is_missing[cells]], 4 * width
        is_found = wanted.verdict != UNEXPLAINED
        origins = Origins(*(np.where(is_found, *pair) for pair in zip(wanted, other, strict=True)))
        is_absent = is_missing & (origins.verdict != REVISED)
        origins.verdict[is_absent], origins.released[is_absent], origins.period[is_absent] = (
            STALE,
            np.nan,
            np.nan,
        )
        return origins


class _Trial:
    """The candidate periods for one choice of the strands that may have been read at another time."""

    def __init__(self, search: Search, replay: Replay) -> None:
        self.search, self.replay = search, replay
        self.parts = replay.parts
        self.candidates = self._candidates()
        self.tried: list[Array] = []

    def attempt(self, cells: Array, count: int) -> bool:
        """Tries the next candidates for these cells; false if there were none."""
        if not (batch := list(islice(self.candidates, count))):
            return False
        earlier, owners, periods = [tried[:, cells] for tried in self.tried], [], []
        for candidate in batch:
            period = candidate[:, cells]
            is_new = is_real(period).any(axis=0) | (not earlier)
            for other in earlier:
                is_new &= (period != other).any(axis=0)
            earlier.append(period)
            owners.append(cells[is_new])
            periods.append(period[:, is_new])
        self.tried += batch
        if len(cell := np.concatenate(owners)):
            period = np.concatenate(periods, axis=1)
            past, future = self._walk(cell, period)
            self._record(self.search.past, cell, period, past)
            self._record(self.search.future, cell, period, future)
        return True

    def _candidates(self) -> Iterator[Array]:
        """Each is a period for every part and cell."""
        block, rows, parts = self.search.block, self.search.rows, list(self.parts.values())
        yield np.array([part.points(block).period[rows] for part in parts]).reshape(len(parts), len(rows))
        if not parts:
            return
        newest = Then(block.decision, rows, {})
        anchors = [Points(newest, _unlimited(part, block).period[rows]) for part in parts]
        owns = [part.series.axis.own(newest) for part in parts]

        def moved(origins: list[Points], steps: tuple[int, ...]) -> Array:
            moves = zip(parts, origins, steps, strict=True)
            return np.array([part.series.axis.step(origin, step).period for part, origin, step in moves])

        for k in range(REACH + 1):
            for origins, step in ((anchors, k + 1), (owns, -k), (anchors, -k), (owns, k)):
                yield moved(origins, (step,) * len(parts))
            if k == 1 and 1 < len(parts) <= _FEW_LEAVES:
                yield from (moved(anchors, steps) for steps in product(_MIXED_STEPS, repeat=len(parts)))

    def _walk(self, cell: Array, period: Array) -> tuple[Array, Array]:
        """Back from the newest vintage, a change at a time. For each side of the decision, the earliest
        release that gave the cell's value, or NaN."""
        search, replay, strands = self.search, self.replay, self.replay.strands
        past, future = np.full(len(cell), np.nan), np.full(len(cell), np.nan)
        walking, was_late = np.arange(len(cell)), np.ones(len(cell), bool)
        times = replay.newest_times(len(cell))
        clock = Changed(search.term.by_instant)
        while len(walking):
            rows = search.rows[cell[walking]]
            values, since = replay.read(rows, period[:, walking], times)
            stamps = {strand: clock.stamp(strand[1].dataset, since[strand]) for strand in strands}
            released = np.maximum.reduce(list(stamps.values()))
            is_late = np.logical_or.reduce([since[s] > replay.honest_time(s, rows) for s in strands])
            same = search.claims.take(cell[walking]).equal(values)
            future[walking[same & is_late]] = released[same & is_late]
            past[walking[same & ~is_late]] = released[same & ~is_late]
            # What still stood at the decision is no news when a later vintage repeats it.
            future[walking[same & ~is_late & was_late]] = np.nan
            is_explained = same if search.wants_past else same | ~np.isnan(future[walking])
            more = (released > -np.inf) & (is_late | ~is_explained)
            times = {
                s: np.where(stamps[s] == released, since[s] - 1, times[s])[more].astype(np.int64)
                for s in strands
            }
            walking, was_late = walking[more], is_late[more]
        return past, future

    def _record(self, origins: Origins, cell: Array, period: Array, released: Array) -> None:
        """Keeps each cell's first explanation."""
        search = self.search
        hits = np.flatnonzero(~np.isnan(released) & (origins.verdict[cell] == UNEXPLAINED))
        if not len(hits):
            return
        verdict = np.full(len(cell), STALE)
        if origins is search.future:
            is_early = self.replay.is_unpublished(search.rows[cell[hits]], period[:, hits])
            verdict[hits] = np.where(is_early, UNPUBLISHED, REVISED)
            hits = hits[is_early | (search.screened[cell[hits]] != UNPUBLISHED)]
        cell, first = np.unique(cell[hits], return_index=True)
        hits = hits[first]
        origins.verdict[cell] = verdict[hits]
        origins.released[cell] = np.where(released[hits] > -np.inf, released[hits], np.nan)
        for part, at in zip(self.parts.values(), period[:, hits], strict=True):
            if part is dating_part(search.term):
                origins.period[cell] = np.where(is_real(at), part.series.axis.calendar.shown(at), np.nan)


def joined_by_date(term: Term, block: Block, rows: Array, claims: Claims) -> Array:
    """A short cut: the rows that hold today's value for the decision's period, or the last, before it was out."""
    replay, found = Replay.ways(term, block)[0], np.zeros(len(rows), bool)
    axes = [part.series.axis for part in replay.parts.values()]
    for step in (0, -1) if axes else ():
        if not len(cells := np.flatnonzero(~found & ~is_null(claims.values))):
            break
        newest = Then(block.decision, rows[cells], {})
        periods = np.array([axis.step(axis.own(newest), step).period for axis in axes])
        newest.forget()
        today, _ = replay.read(rows[cells], periods, replay.newest_times(len(cells)), dated=False)
        same = claims.take(cells).equal(today)
        if same.any():
            cells, periods = cells[same], periods[:, same]
            then, _ = replay.read(rows[cells], periods, {}, dated=False)
            found[cells] = ~claims.take(cells).equal(then) & replay.is_unpublished(rows[cells], periods)
    return found


def dating_part(term: Term) -> Picked | None:
    """The part whose period is reported."""
    part = picked(next(leaves(term)))
    return part if part and all(source.dataset.spec.observed_by for source in part.sources) else None


def _unlimited(part: Picked, block: Block) -> Points:
    """Its period, whatever `max_age` says."""
    return part.series.anchor(block.decision) if isinstance(part, Latest) else part.points(block)
