"""`across` on features and labels: the peers are evaluated once for all the rows that share a time."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np

from asknown._query.evaluate.labels import Outcome
from asknown._query.evaluate.terms import Block, Combined, Supplied, Term, all_sources, leaves
from asknown._query.fetch.readings import Selection, sources_of
from asknown._query.plan.job import Job, Output
from asknown._query.plan.rows import Rows
from asknown._query.stages.change_points import ChangePoints
from asknown._query.stages.columns import dated, evaluate, with_columns
from asknown._query.stages.groups import PER_MEMBER, as_floats
from asknown._query.stages.peers import PAIR_BYTES, Peers, Roster, split
from asknown._query.stages.spells import Members, Spells
from asknown._query.values import Values, concatenate, numbers
from asknown._storage.arrays import gathered, group_ids, starts
from asknown._storage.budget import mapper
from asknown._storage.factorise import factorise
from asknown._time.duration import Duration
from asknown._time.times import Array

_VALUE_BYTES = 24
"""The memory that each term takes for one entity at one time."""


@dataclass(eq=False, kw_only=True)
class Compared(Supplied):
    """A statistic of its first input over the peers."""

    statistic: str
    lengths: list[Duration] | None
    """The durations by which its inputs look back, or None if they may change at any time."""


@dataclass(eq=False)
class _Known(Term):
    """Since when a label has stood."""

    label: Term

    def _values(self, block: Block) -> Values:
        return self.label.known(block, self.label.by_instant)


@dataclass(frozen=True, eq=False)
class CrossSections:
    """The stage of all the terms that have the same peers."""

    peers: Peers
    recent: Mapping[Selection, Term]
    """With `max_age`, a term for each source that is positive while an entity is within it."""

    def __call__(self, terms: Sequence[Compared], job: Job, rows: Rows, executor: Executor | None) -> Rows:
        roster, (time, times) = self._roster(job, rows), _distinct_times(rows)
        outputs = {term: _outputs(term, job) for term in terms}
        found = {key: np.full(rows.length, np.nan) for pairs in outputs.values() for key in pairs}
        sources = list(dict.fromkeys(all_sources(terms)))
        # Dates on periodic data need one cross-section a day at most, and can add it up in plain floats.
        is_daily = times.decided is not None and times.decided.kind == "date"
        is_daily &= all(s.dataset.spec.frequency not in ("records", "events") for s in self.peers.sources)
        lengths = None
        if not is_daily and all(term.lengths is not None for term in terms):
            lengths = list({length for term in terms for length in term.lengths or ()})
        deciding = {*self.recent, *all_sources([self.peers.where] if self.peers.where else [])}
        points = ChangePoints(roster, sources, deciding, lengths, job, times)
        for part, spells in points.divided(job.budget.held_bytes // PAIR_BYTES + 1):
            is_all = part.stop - part.start == times.length
            asked = slice(None) if is_all else np.flatnonzero((time >= part.start) & (time < part.stop))
            section = _Section(roster, times.take(part), job, executor)
            some, when = rows.take(asked), time[asked] - part.start
            spells, own = points.cut(section.members(self, spells), part), None
            if any(term.statistic in PER_MEMBER for term in terms):
                own = spells.holding(roster.find(some.keys, some.length), when, len(roster))
            members = Members(spells, *section.groups(self.peers, spells, some), when, own, not is_daily)
            section.answer(members, found, asked)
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
        asked = roster.families(rows.keys, rows.length)
        return roster.take(np.flatnonzero(np.isin(roster.own_families(), asked)))


@dataclass(frozen=True)
class _Section:
    """The peers at some of the times. Each spell is evaluated at its start."""

    roster: Roster
    times: Rows
    job: Job
    executor: Executor | None

    def evaluate(self, terms: Sequence[Term | Output], spells: Spells) -> list[Values]:
        rows = replace(self.times.take(spells.start), keys=self.roster.keys(spells.entity))
        return evaluate(terms, self.job, rows, self.executor)

    def members(self, stage: CrossSections, spells: Spells) -> Spells:
        """Those of the spells in which an entity is a peer."""
        assert self.times.decided is not None
        counts = np.zeros(len(spells.entity), bool)
        for source in stage.peers.sources:
            limits = [self.times.decided, *self.times.cutoffs, self.job.cutoff.limit(source.dataset)]
            known = self.roster.known(source, limits, spells.entity, spells.start)
            counts |= self._narrowed(known, stage.recent.get(source), spells)
        return spells.where(self._narrowed(counts, stage.peers.where, spells))

    def groups(self, peers: Peers, spells: Spells, rows: Rows) -> tuple[Array, Array]:
        """The group of each spell and of each row, or -1."""
        families, asked = self.roster.own_families(), self.roster.families(rows.keys, rows.length)
        asked[asked < 0] = families.max(initial=0) + 1
        if peers.by is None:
            return families.take(spells.entity), asked
        values = [*self.evaluate([peers.by], spells), *evaluate([peers.by], self.job, rows, self.executor)]
        both = split(
            np.append(families.take(spells.entity), asked), concatenate(values, peers.by.type), peers.by.type
        )
        return both[: -rows.length], both[-rows.length :]

    def answer(
        self, members: Members, found: Mapping[tuple[Output, str], Array], asked: Array | slice
    ) -> None:
        """Fills in the statistics for the rows `asked`, evaluating as many terms at a time as fit the budget."""
        terms, count = list(dict.fromkeys(term for term, _ in found)), len(members.spells.entity)
        step = self.job.budget.held_bytes // (_VALUE_BYTES * max(count, 1)) + 1

        def fill(term: Output, values: Values) -> None:
            for statistic in (statistic for each, statistic in found if each == term):
                found[term, statistic][asked] = members.statistic(statistic, as_floats(values, term.type))

        for start in range(0, len(terms), step):
            batch = terms[start : start + step]
            evaluated = zip(batch, self.evaluate(batch, members.spells), strict=True)
            list(mapper(count)(lambda pair: fill(*pair), evaluated))

    def _narrowed(self, keep: Array, term: Term | None, spells: Spells) -> Array:
        if term is not None:
            keep[keep] = numbers(self.evaluate([term], spells.where(keep))[0]) > 0
        return keep


def of_targets(fact: Callable[..., Term], statistic: str, *labels: Term) -> Term:
    """The "max" or "min" of a boolean fact about the labels' own outcomes and about those of their peers.

    `fact` is a kind of term whose one field holds outcomes.
    """
    own = tuple(leaf for label in labels for leaf in leaves(label) if isinstance(leaf, Outcome))
    parts = [fact("boolean", sources_of(own), own)] if own else []
    for each in (each for label in labels for each in label.supplied):
        if isinstance(each, Compared) and each.dated_by:
            inputs = of_targets(fact, statistic, each.inputs[0]), *each.inputs[1:]
            name = f"{fact.__name__} {each.name}"
            parts.append(
                replace(each, type="boolean", name=name, inputs=inputs, dated_by=None, statistic=statistic)
            )
    if not parts:
        return fact("boolean", (), ())
    return Combined("boolean", sources_of(own), f"{statistic}_horizontal", tuple(parts))


def _outputs(term: Compared, job: Job) -> list[tuple[Output, str]]:
    """The terms to evaluate for each peer, each with its statistic. A label is out when the last peer's is."""
    operand, readers = term.inputs[0], (each for each in job.outputs.values() if term in each.term.supplied)
    ahead = frozenset(dataset for each in readers for dataset in each.ahead)
    if term.dated_by is None:
        return [(Output(operand, part_of=ahead), term.statistic)]
    known = Output(_Known("float", operand.sources, operand))
    return [(Output(operand, "label", bool(ahead), ahead), term.statistic), (known, "max")]


def _distinct_times(rows: Rows) -> tuple[Array, Rows]:
    """Which of the distinct times each row has, and those, in order. A row's cutoffs are part of its time."""
    assert rows.decided is not None
    ticks = [times.days if times.kind == "date" else times.micros for times in (*rows.cutoffs, rows.decided)]
    listed, places = factorise(ticks, rows.length)
    time = gathered(group_ids(starts(listed, len(listed[0]))), places)
    example = np.empty(time.max() + 1, np.int64)
    example[time] = np.arange(rows.length)
    return time, Rows(rows.length, {}, rows.decided, rows.cutoffs).take(example)
