"""`across` on features and labels: each distinct time is asked about every entity, once for all its rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from asknown._query.evaluate.terms import Block, Supplied, Term
from asknown._query.fetch.readings import Selection
from asknown._query.plan.job import Job
from asknown._query.plan.rows import Rows
from asknown._query.stages.columns import all_sources, dated, evaluate, with_columns
from asknown._query.stages.groups import PER_MEMBER, Groups, as_floats
from asknown._query.stages.peers import PAIR_BYTES, Peers, Roster, split
from asknown._query.values import Values, concatenate, numbers
from asknown._storage.arrays import gathered, group_ids, starts
from asknown._storage.budget import mapper
from asknown._storage.factorise import factorise
from asknown._time.times import Array

_VALUE_BYTES = 24
"""The memory that each term takes for one entity at one time."""


@dataclass(eq=False, kw_only=True)
class Compared(Supplied):
    """A statistic of its first input over the peers."""

    statistic: str


@dataclass(eq=False)
class _Known(Term):
    """Since when a label has stood."""

    label: Term
    as_instant: bool

    def _values(self, block: Block) -> Values:
        return self.label.known(block, self.as_instant)


class _Members(NamedTuple):
    """The peers at some times, and where the caller's rows stand among them."""

    rows: Rows
    groups: Groups
    group: Array
    """For each of the caller's rows, its group, or -1."""
    member: Array
    """For each of the caller's rows, which member it is, or -1."""


@dataclass(frozen=True, eq=False)
class CrossSections:
    """The stage of all the terms that have the same peers."""

    peers: Peers
    recent: Mapping[Selection, Term]
    """With `max_age`, a term for each source that is positive while an entity is within it."""

    def __call__(self, terms: Sequence[Compared], job: Job, rows: Rows, executor: Executor | None) -> Rows:
        roster, (time, times) = self._roster(job, rows), _distinct_times(rows)
        outputs = {term: _outputs(term) for term in terms}
        found = {key: np.full(rows.length, np.nan) for pairs in outputs.values() for key in pairs}
        step = max(job.budget.held_bytes // (PAIR_BYTES * max(len(roster), 1)), 1)
        is_own = any(term.statistic in PER_MEMBER for term in terms)
        for start in range(0, times.length, step):
            asked = slice(None) if times.length <= step else np.flatnonzero(time // step == start // step)
            some = times.take(slice(start, start + step))
            members = self.members(roster, some, rows.take(asked), time[asked] - start, is_own, job, executor)
            _answer(members, found, asked, job, executor)
        for term, (value, *known) in outputs.items():
            columns: Mapping[str, Values] = {term.name: found[value]}
            if known:
                since = np.where(np.isnan(found[known[0]]), -np.inf, found[known[0]])
                clocks = (source.dataset.spec.clock for source in all_sources(term.inputs))
                columns = dated(term, found[value], since, clocks)
            rows = with_columns(rows, columns)
        return rows

    def _roster(self, job: Job, rows: Rows) -> Roster:
        """The entities that are peers of some row."""
        roster = self.peers.roster(job)
        if not roster.shared:
            return roster
        return roster.take(
            np.flatnonzero(np.isin(roster.own_families(), roster.families(rows.keys, rows.length)))
        )

    def members(
        self,
        roster: Roster,
        times: Rows,
        rows: Rows,
        time: Array,
        is_own: bool,
        job: Job,
        executor: Executor | None,
    ) -> _Members:
        """`time` says which of the `times` each row has."""
        peers = self.peers

        def pairs(grid: Array) -> Rows:
            entity, time = np.nonzero(grid)
            return replace(times.take(time), keys=roster.keys(entity))

        counts = np.zeros((len(roster), times.length), bool)
        for source in peers.sources:
            assert times.decided is not None
            known = roster.known(source, [times.decided, *times.cutoffs, job.cutoff.limit(source.dataset)])
            if source in self.recent:
                known[known] = numbers(evaluate([self.recent[source]], job, pairs(known), executor)[0]) > 0
            counts |= known
        if peers.where is not None:
            counts[counts] = numbers(evaluate([peers.where], job, pairs(counts), executor)[0]) > 0

        families, asked = roster.own_families(), roster.families(rows.keys, rows.length)
        ids = (families[:, None] * times.length + np.arange(times.length))[counts]
        group = np.where(asked < 0, families.max(initial=0) + 1, asked) * times.length + time
        if peers.by is not None:
            values = [evaluate([peers.by], job, each, executor)[0] for each in (pairs(counts), rows)]
            both = split(np.append(ids, group), concatenate(values, peers.by.type), peers.by.type)
            ids, group = both[: len(ids)], both[len(ids) :]
            counts[counts], ids = ids >= 0, ids[ids >= 0]
        member = group[:0]
        if is_own:
            entity = roster.find(rows.keys, rows.length)
            number = np.where(counts.ravel(), np.cumsum(counts) - 1, -1)
            member = np.append(number, -1).take(np.where(entity < 0, -1, entity * times.length + time))
        return _Members(pairs(counts), Groups(ids, max(ids.max(initial=0), group.max()) + 1), group, member)


def _outputs(term: Compared) -> list[tuple[Term, str]]:
    """The terms to evaluate for each peer, each with its statistic. A label is out when the last peer's is."""
    operand = term.inputs[0]
    if term.dated_by is None:
        return [(operand, term.statistic)]
    return [(operand, term.statistic), (_Known("float", operand.sources, operand, term.by_instant), "max")]


def _answer(
    members: _Members,
    found: Mapping[tuple[Term, str], Array],
    asked: Array | slice,
    job: Job,
    executor: Executor | None,
) -> None:
    """Fills in the statistics for the rows `asked`, evaluating as many terms at a time as fit the budget."""
    terms = list(dict.fromkeys(term for term, _ in found))
    step = max(job.budget.held_bytes // (_VALUE_BYTES * max(members.rows.length, 1)), 1)

    def fill(term: Term, values: Values) -> None:
        floats = as_floats(values, term.type)
        for statistic in (statistic for each, statistic in found if each is term):
            answers = members.groups.statistic(statistic, floats)
            found[term, statistic][asked] = answers.take(
                members.member if statistic in PER_MEMBER else members.group
            )

    for start in range(0, len(terms), step):
        batch = terms[start : start + step]
        evaluated = zip(batch, evaluate(batch, job, members.rows, executor), strict=True)
        list(mapper(members.rows.length)(lambda pair: fill(*pair), evaluated))


def _distinct_times(rows: Rows) -> tuple[Array, Rows]:
    """Which of the distinct times each row has, and those, in order. A row's cutoffs are part of its time."""
    assert rows.decided is not None
    ticks = [times.days if times.kind == "date" else times.micros for times in (*rows.cutoffs, rows.decided)]
    listed, places = factorise(ticks, rows.length)
    time = gathered(group_ids(starts(listed, len(listed[0]))), places)
    example = np.empty(time.max() + 1, np.int64)
    example[time] = np.arange(rows.length)
    return time, Rows(rows.length, {}, rows.decided, rows.cutoffs).take(example)
