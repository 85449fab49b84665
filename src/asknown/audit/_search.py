"""Finds where a cell's value came from: nearest periods first, each through all its vintages."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from asknown._query.evaluate.questions import Changed
from asknown._query.evaluate.terms import Block, Picked, Term, leaves
from asknown._query.fetch.axis import MOST_EXPANDED, is_real
from asknown._query.fetch.points import Points
from asknown._query.operators.latest import Latest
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
# Fewer cells than this wait for the next candidate. More go at once, since those explained need no other.
_WORTH_A_WALK = 2**12


class Origins(NamedTuple):
    verdict: Array
    released: Array
    """When the value became knowable: days, or UTC microseconds if the term is dated by instant."""
    period: Array
    """That of the term's first part, as `observed_at` is stored."""

    @classmethod
    def unknown(cls, length: int) -> Origins:
        return cls(np.full(length, float(UNEXPLAINED)), np.full(length, np.nan), np.full(length, np.nan))


@dataclass(frozen=True)
class Search:
    """For some rows of a block, among the releases on one side of their decisions."""

    term: Term
    block: Block
    rows: Array
    claims: Claims
    screened: Array
    """The verdicts so far, which a leak's origin must agree with."""
    in_past: bool

    def run(self) -> Origins:
        origins, is_missing = Origins.unknown(len(self.rows)), is_null(self.claims.values)
        if self.in_past:
            origins.verdict[is_missing] = STALE
        trials = [_Trial(self, replay, origins) for replay in Replay.ways(self.term, self.block)]
        cells, width = np.flatnonzero(origins.verdict == UNEXPLAINED), 1
        while len(cells) and trials:
            for trial in list(trials):
                if len(cells) and not trial.attempt(cells, width):
                    trials.remove(trial)
                cells = cells[origins.verdict[cells] == UNEXPLAINED]
            # Any period that is not out is null, so only a withdrawal of its own can explain a null.
            cells, width = cells[~is_missing[cells]], 2 * width
        return origins


class _Trial:
    """The candidate periods for one choice of the strands that may have been read at another time."""

    def __init__(self, search: Search, replay: Replay, origins: Origins) -> None:
        self.search, self.replay, self.origins, self.parts = search, replay, origins, replay.parts
        self.candidates = self._candidates()
        self.tried: list[Array] = []

    def attempt(self, cells: Array, count: int) -> bool:
        """Tries the next candidates for these cells; false if there were none."""
        if not (batch := list(islice(self.candidates, count))):
            return False
        earlier, waiting = [tried.take(cells, axis=1) for tried in self.tried], []
        self.tried += batch
        for candidate in batch:
            period = candidate.take(cells, axis=1)
            is_new = (is_real(period).any(axis=0) | (not earlier)) & (
                self.origins.verdict[cells] == UNEXPLAINED
            )
            for other in earlier:
                is_new &= (period != other).any(axis=0)
            earlier.append(period)
            waiting.append((cells[is_new], period[:, is_new]))
            if candidate is batch[-1] or sum(len(cell) for cell, _ in waiting) >= _WORTH_A_WALK:
                self._try(*(np.concatenate(part, axis=-1) for part in zip(*waiting, strict=True)))
                waiting = []
        return True

    def _try(self, cell: Array, period: Array) -> None:
        for start in range(0, len(cell), MOST_EXPANDED):
            some = cell[start : start + MOST_EXPANDED], period[:, start : start + MOST_EXPANDED]
            self._record(*some, self._walk(*some))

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

    def _walk(self, cell: Array, period: Array) -> Array:
        """Back through the vintages, a change at a time: the release that gave each cell's value, or NaN.

        In the past that is the last to give it, and in the future the first.
        """
        search, replay, strands = self.search, self.replay, self.replay.strands
        found, walking, clock = (
            np.full(len(cell), np.nan),
            np.arange(len(cell)),
            Changed(search.term.by_instant),
        )
        decided = {strand: replay.honest_time(strand, search.rows[cell]) for strand in strands}
        times = decided if search.in_past else replay.newest_times(len(cell))
        while len(walking):
            values, since = replay.read(search.rows[cell[walking]], period[:, walking], times)
            stamps = {strand: clock.stamp(strand[1].dataset, since[strand]) for strand in strands}
            released = reduce(np.maximum, stamps.values())
            same = search.claims.take(cell[walking]).equal(values)
            found[walking[same]] = released[same]
            if search.in_past:
                more = ~same & (released > -np.inf)
            else:
                more = reduce(np.logical_or, (since[s] > decided[s][walking] for s in strands))
                found[walking[same & ~more]] = np.nan  # it stood at the decision, so its repeats are no news
            times = {
                s: np.where(stamps[s] == released, since[s] - 1, times[s])[more].astype(np.int64)
                for s in strands
            }
            walking = walking[more]
        return found

    def _record(self, cell: Array, period: Array, released: Array) -> None:
        """Keeps each cell's first explanation."""
        search, origins = self.search, self.origins
        hits = np.flatnonzero(~np.isnan(released) & (origins.verdict[cell] == UNEXPLAINED))
        if not len(hits):
            return
        verdict = np.full(len(cell), STALE)
        if not search.in_past:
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
    replay, found = Replay.whole(term, block), np.zeros(len(rows), bool)
    axes = [part.series.axis for part in replay.parts.values()]
    for step in (0, -1) if axes else ():
        if not len(cells := np.flatnonzero(~found & ~is_null(claims.values))):
            break
        newest = Then(block.decision, rows[cells], {})
        periods = np.array([axis.step(axis.own(newest), step).period for axis in axes])
        newest.forget_lookups()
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
