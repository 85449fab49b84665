"""Answers terms for many rows: sorted once, divided by entity, and worked through on all cores."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from asknown._lazy import Memo, lazy
from asknown._query import cells
from asknown._query.readings import Loaded, Readings, Selection
from asknown._query.rows import Order, Rows
from asknown._query.terms import Block, Term
from asknown._query.values import Thin, Values, blank, is_null
from asknown._storage.arrays import match, sort_by
from asknown._storage.budget import Budget, cores, in_order
from asknown._storage.dataset import Dataset
from asknown._storage.keys import KeyRange, key_at
from asknown._storage.shelf import cuts
from asknown._time.times import Array, Times

# Threads take turns between NumPy's calls, so a task is large enough for each call to be long.
_FEWEST_ROWS, _MOST_ROWS, _MOST_ANSWERS = 2**15, 2**18, 2**23
_MOST_STORED = 2**19


@dataclass(frozen=True)
class Output:
    term: Term
    part: Literal["value", "label", "known", "resolved"] = "value"
    """A label is null while it is pending. `known` is since when it has stood, or null with it;
    `resolved` has a time for a gap too."""

    @property
    def type(self) -> str:
        if self.part in ("value", "label"):
            return self.term.type
        return "timestamp" if self.term.by_instant else "date"

    def evaluate(self, block: Block) -> Values:
        return self.thin(block).spread()

    def thin(self, block: Block) -> Thin:
        if self.part == "value":
            return self.term.thin_values(block)
        (values, repeats), known = block.remembered((self.term, "label"), lambda: self.term.thin_label(block))
        if self.part == "label":
            return Thin(blank(values, known == np.inf), repeats)
        return Thin(blank(known, np.isinf(known) | (is_null(values) & (self.part == "known"))), repeats)


@dataclass(frozen=True)
class Job:
    outputs: Mapping[str, Output]
    columns: Mapping[Dataset, set[str] | None]
    cutoff: Times | None
    budget: Budget
    surveyed: frozenset[Dataset] = frozenset()
    """The datasets whose list of releases is needed."""
    hindsight: bool = False

    @lazy
    def sources(self) -> list[Selection]:
        return list(
            dict.fromkeys(source for output in self.outputs.values() for source in output.term.sources)
        )

    def is_small(self, dataset: Dataset) -> bool:
        return cells.is_small(dataset, self.columns[dataset], self.budget)

    def passes(self, rows: Rows) -> Iterator[Pass]:
        """Outputs whose largest datasets have the same keys are answered together."""
        for names in _grouped(self.outputs, lambda term: _largest(term.sources).free_keys):
            job = replace(self, outputs={name: self.outputs[name] for name in names})
            sources = _largest(job.sources), *job.sources
            yield Pass(job, Order(rows, list(dict.fromkeys(key for s in sources for key in s.free_keys))))


class Piece(NamedTuple):
    """The answers for some of a pass's distinct rows."""

    rows: slice
    columns: dict[str, Thin]


@dataclass(frozen=True)
class Pass:
    """Some of a job's outputs, divided by ranges of entities."""

    job: Job
    order: Order

    def run(self, executor: Executor | None) -> Iterator[Piece]:
        job, order, parts = self.job, self.order, self._parts()
        for dataset in job.surveyed:
            _ = dataset.releases  # found once, here, and then carried to each worker
        if executor is None and len(parts) > 1:
            for source in job.sources:  # else each thread would read the same small datasets
                if job.is_small(source.dataset):
                    cells.cached(source.dataset, KeyRange(), job.columns[source.dataset])
        tasks = (Task(job, *order.entities_in(part), order.times_in(part)) for part in parts)
        return map(Piece, parts, in_order(_answer, tasks, executor))

    def _parts(self) -> list[slice]:
        job, length, lead = self.job, self.order.length, _largest(self.job.sources)
        keys, shelf, edges = lead.free_keys, lead.dataset.shelf, {0, length}
        if keys and not job.is_small(lead.dataset):
            alike = {source.dataset for source in job.sources if source.free_keys[:1] == keys[:1]}
            cells_per_row = sum(d.shelf.rows * cells.width(d, job.columns[d]) for d in alike) // shelf.rows
            free = [place for place, key in enumerate(lead.dataset.spec.keys) if key in keys]
            rounds = shelf.rows // (min(job.budget.range_rows(cells_per_row), _MOST_STORED) * cores()) + 1
            for cut in cuts(shelf.groups(), shelf.rows // (rounds * cores())):
                edges.add(self.order.first_row_from(tuple(cut[place] for place in free), keys))
        most = min(
            _MOST_ROWS, _MOST_ANSWERS // len(job.outputs) + 1, max(length // cores() + 1, _FEWEST_ROWS)
        )
        return [
            slice(*edge)
            for low, high in pairwise(sorted(edges))
            for edge in pairwise(np.linspace(low, high, (high - low - 1) // most + 2).astype(int).tolist())
        ]


class Task(NamedTuple):
    job: Job
    entities: pa.Table
    counts: Array
    """How many of the rows are each entity's."""
    rows: Rows


def _answer(task: Task) -> dict[str, Thin]:
    job, loaded = task.job, _Loader(task)
    block, answers = _block(job, loaded, task.counts, task.rows), dict[str, Thin]()
    groups = list(_grouped(job.outputs, lambda term: term.sources))
    last_reader = {s.dataset: names for names in groups for s in job.outputs[names[0]].term.sources}
    with np.errstate(all="ignore"):
        for names in groups:
            answers |= {name: job.outputs[name].thin(block) for name in names}
            block.forget()
            loaded.forget(
                {s.dataset for s in job.outputs[names[0]].term.sources if last_reader[s.dataset] is names}
            )
    return answers


def _grouped(outputs: Mapping[str, Output], key: Callable[[Term], Hashable]) -> Iterable[list[str]]:
    groups: dict[Hashable, list[str]] = {}
    for name, output in outputs.items():
        groups.setdefault(key(output.term), []).append(name)
    return groups.values()


def _block(job: Job, loaded: Mapping[Selection, Loaded], counts: Array, rows: Rows) -> Block:
    cutoffs = tuple(limit for limit in (job.cutoff, *rows.cutoffs) if limit is not None)
    at_cutoff = Readings(loaded, counts, rows.decided, cutoffs, until_newest=job.cutoff is None)
    decision = at_cutoff
    if rows.decided is not None:
        decision = Readings(loaded, counts, rows.decided, (rows.decided, *cutoffs), by_decision=True)
    return Block(
        decision, replace(at_cutoff, outcomes=True), replace(at_cutoff, hindsight=job.hindsight), rows.period
    )


class _Loader(dict[Selection, Loaded], Memo):
    """Reads a source when it is first needed, so that its rows are still in the processor's cache."""

    def __init__(self, task: Task) -> None:
        self.task, self.read = task, dict[tuple[Dataset, KeyRange], cells.Cells]()

    def __missing__(self, source: Selection) -> Loaded:
        task, dataset, count = self.task, source.dataset, len(self.task.counts)
        keys = dataset.spec.keys
        wanted = [pa.repeat(source.fixed[k], count) if k in source.fixed else task.entities[k] for k in keys]
        span = KeyRange()
        if keys and not task.job.is_small(dataset):
            span = self.remembered((keys, *source.fixed.items()), lambda: _span(pa.table(wanted, list(keys))))
        if (dataset, span) not in self.read:
            load = cells.cached if span == KeyRange() or not source.free_keys else cells.load
            self.read[dataset, span] = load(dataset, span, task.job.columns[dataset])
        found = self.read[dataset, span]
        entity = match(wanted, found.entities.columns, count)
        entity[entity < 0] = len(found.entity_rows) - 2
        self[source] = Loaded(found, entity)
        return self[source]

    def forget(self, datasets: Collection[Dataset]) -> None:
        self.read = {key: found for key, found in self.read.items() if key[0] not in datasets}
        for source in [source for source in self if source.dataset in datasets]:
            del self[source]


def _span(entities: pa.Table) -> KeyRange:
    named = sort_by(entities.drop_null(), entities.column_names)
    if not len(named):
        return KeyRange((), ())
    return KeyRange.covering(*(key_at(named, named.column_names, row) for row in (0, -1)))


def _largest(sources: Sequence[Selection]) -> Selection:
    return max(sources, key=lambda source: (bool(source.free_keys), source.dataset.shelf.rows))
