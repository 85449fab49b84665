"""Answers terms for many rows: sorted once, divided by entity, and worked through on all cores."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from asknown._lazy import lazy
from asknown._query import cells
from asknown._query.readings import Loaded, Readings, Selection
from asknown._query.terms import Block, Term
from asknown._query.values import Thin, Values, blank, is_null
from asknown._storage.arrays import integers, match, plain, sort_by, sorted_with_order, starts
from asknown._storage.budget import Budget, cores, in_order
from asknown._storage.dataset import Dataset
from asknown._storage.keys import KeyRange, key_at
from asknown._storage.shelf import cuts
from asknown._time.duration import DAY
from asknown._time.times import Array, Times

# Threads take turns between NumPy's calls, so a task is large enough for each call to be long.
_FEWEST_ROWS, _MOST_ROWS, _MOST_ANSWERS = 2**15, 2**18, 2**23
_MOST_DISTINCT = 0.8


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
        (values, place), known = block.remembered((self.term, "label"), lambda: self.term.thin_label(block))
        if self.part == "label":
            return Thin(blank(values, known == np.inf), place)
        return Thin(blank(known, np.isinf(known) | (is_null(values) & (self.part == "known"))), place)


@dataclass(frozen=True)
class Rows:
    """What is asked about."""

    length: int
    keys: Mapping[str, pa.Array | pa.ChunkedArray]
    decided: Times | None = None
    cutoffs: tuple[Times, ...] = ()
    """For each row, cutoffs of its own besides the view's."""
    period: Array | None = None

    def take(self, index: Array | slice) -> Rows:
        return Rows(
            len(range(self.length)[index]) if isinstance(index, slice) else len(index),
            {name: c[index] if isinstance(index, slice) else c.take(index) for name, c in self.keys.items()},
            self.decided and self.decided.take(index),
            tuple(cutoffs.take(index) for cutoffs in self.cutoffs),
            None if self.period is None else self.period[index],
        )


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

    def passes(self) -> list[Job]:
        """Outputs whose largest datasets have the same keys are answered together."""
        groups = _grouped(self.outputs, lambda term: _largest(term.sources).free_keys)
        return [replace(self, outputs={name: self.outputs[name] for name in names}) for names in groups]


class Piece(NamedTuple):
    """The answers for some of a pass's distinct rows."""

    rows: slice
    columns: dict[str, Thin]


class Pass:
    """Rows in order of entity and time, each distinct one once."""

    def __init__(self, job: Job, rows: Rows) -> None:
        self.job, self.lead = job, _largest(job.sources)
        self.keys = list(
            dict.fromkeys(key for source in (self.lead, *job.sources) for key in source.free_keys)
        )
        entity_columns = [column for key in self.keys for column in _sortable(rows.keys[key])]
        times = [*rows.cutoffs, *([] if rows.decided is None else [rows.decided])]
        ticks = [each.micros // DAY if each.kind == "date" else each.micros for each in times]
        ticks += [] if rows.period is None else [rows.period]
        ordered, self.order = sorted_with_order([*entity_columns, *ticks], rows.length)
        opens_entity, self._ticks = (
            starts(ordered[: len(entity_columns)], rows.length),
            ordered[len(entity_columns) :],
        )
        first_rows = self.order[np.flatnonzero(opens_entity)]
        self.entities = pa.table({key: plain(rows.keys[key].take(first_rows)) for key in self.keys})
        opens = opens_entity | starts(self._ticks, rows.length)
        self.opens = opens if np.count_nonzero(opens) <= _MOST_DISTINCT * rows.length else None
        """Which rows in `order` are answered; the others repeat the row before. None if all are."""
        if self.opens is not None:
            kept = np.flatnonzero(opens)
            opens_entity, self._ticks = opens_entity.take(kept), [column.take(kept) for column in self._ticks]
        self.length, self._rows = len(opens_entity), rows
        self.entity_rows = np.append(np.flatnonzero(opens_entity), self.length)

    def run(self, executor: Executor | None) -> Iterator[Piece]:
        parts = self._parts()
        for dataset in self.job.surveyed:
            _ = dataset.releases  # found once, here, and then carried to each worker
        if executor is None and len(parts) > 1:
            for source in self.job.sources:  # else each thread would read the same small datasets
                if self.job.is_small(source.dataset):
                    cells.cached(source.dataset, KeyRange(), self.job.columns[source.dataset])
        return map(Piece, parts, in_order(_answer, map(self._task, parts), executor))

    def places(self) -> Array:
        """For each row as it was given, which distinct row answers it."""
        places = np.empty(len(self.order), np.int64)
        places[self.order] = np.arange(self.length) if self.opens is None else np.cumsum(self.opens) - 1
        return places

    def _parts(self) -> list[slice]:
        job, lead, keys = self.job, self.lead, self.lead.free_keys
        edges = {0, self.length}
        if keys and not job.is_small(lead.dataset):
            alike = {source.dataset for source in job.sources if source.free_keys[:1] == keys[:1]}
            cells_per_row = (
                sum(d.shelf.rows * cells.width(d, job.columns[d]) for d in alike) // lead.dataset.shelf.rows
            )
            filled = pa.table({key: _filled(self.entities[key]) for key in keys})
            free = [place for place, key in enumerate(lead.dataset.spec.keys) if key in keys]
            rounds = lead.dataset.shelf.rows // (job.budget.range_rows(cells_per_row) * cores()) + 1
            for cut in cuts(lead.dataset.shelf.groups(), lead.dataset.shelf.rows // (rounds * cores())):
                entity = KeyRange(high=tuple(cut[place] for place in free)).rows(filled, keys).stop
                edges.add(int(self.entity_rows[entity]))
        most = min(
            _MOST_ROWS, _MOST_ANSWERS // len(job.outputs) + 1, max(self.length // cores() + 1, _FEWEST_ROWS)
        )
        bounds = sorted(edges)
        return [
            slice(*edge)
            for low, high in pairwise(bounds)
            for edge in pairwise(np.linspace(low, high, (high - low - 1) // most + 2).astype(int).tolist())
        ]

    def _sorted_rows(self, part: slice) -> Rows:
        ticks, rows = (column[part] for column in self._ticks), self._rows

        def like(times: Times) -> Times:
            return Times(times.kind, next(ticks) * (DAY if times.kind == "date" else 1))

        cutoffs = tuple(map(like, rows.cutoffs))
        return Rows(
            part.stop - part.start, {}, rows.decided and like(rows.decided), cutoffs, next(ticks, None)
        )

    def _task(self, part: slice) -> Task:
        first, last = np.searchsorted(self.entity_rows, [part.start, part.stop - 1], "right") - 1
        edges = np.clip(self.entity_rows[first : last + 2], part.start, part.stop)
        entities = self.entities.take(np.arange(first, last + 1)) if self.keys else self.entities
        return Task(self.job, entities, np.diff(edges), self._sorted_rows(part))


class Task(NamedTuple):
    job: Job
    entities: pa.Table
    counts: Array
    """How many of the rows are each entity's."""
    rows: Rows


def _answer(task: Task) -> dict[str, Thin]:
    job, rows = task.job, task.rows
    loaded = _load_all(task)
    entity = np.repeat(np.arange(len(task.counts)), task.counts)
    block, answers = _block(job, loaded, entity, rows), dict[str, Thin]()
    with np.errstate(all="ignore"):
        for names in _grouped(job.outputs, lambda term: term.sources):
            answers |= {name: job.outputs[name].thin(block) for name in names}
            if len(names) == 1:  # one value is as quick to move as its place
                answers[names[0]] = Thin(answers[names[0]].spread())
            block.forget()
    return answers


def _grouped(outputs: Mapping[str, Output], key: Callable[[Term], Hashable]) -> Iterable[list[str]]:
    groups: dict[Hashable, list[str]] = {}
    for name, output in outputs.items():
        groups.setdefault(key(output.term), []).append(name)
    return groups.values()


def _block(job: Job, loaded: Mapping[Selection, Loaded], entity: Array, rows: Rows) -> Block:
    cutoffs = tuple(limit for limit in (job.cutoff, *rows.cutoffs) if limit is not None)
    at_cutoff = Readings(loaded, entity, rows.decided, cutoffs, until_newest=job.cutoff is None)
    decision = (
        at_cutoff
        if rows.decided is None
        else Readings(loaded, entity, rows.decided, (rows.decided, *cutoffs))
    )
    return Block(
        decision, replace(at_cutoff, outcomes=True), replace(at_cutoff, hindsight=job.hindsight), rows.period
    )


def _load_all(task: Task) -> dict[Selection, Loaded]:
    loaded, read = {}, {}
    for source in task.job.sources:
        dataset, count = source.dataset, len(task.counts)
        keys = dataset.spec.keys
        wanted = pa.table(
            {
                key: pa.repeat(source.fixed[key], count) if key in source.fixed else task.entities[key]
                for key in keys
            }
        )
        span = KeyRange() if task.job.is_small(dataset) or not keys else _span(wanted)
        if (dataset, span) not in read:
            load = cells.cached if span == KeyRange() or not source.free_keys else cells.load
            read[dataset, span] = load(dataset, span, task.job.columns[dataset])
        found = read[dataset, span]
        entity = match(wanted.columns, found.entities.columns, count)
        entity[entity < 0] = len(found.entity_rows) - 2
        loaded[source] = Loaded(found, entity)
    return loaded


def _span(entities: pa.Table) -> KeyRange:
    named = sort_by(entities.drop_null(), entities.column_names)
    if not len(named):
        return KeyRange((), ())
    return KeyRange.covering(*(key_at(named, named.column_names, row) for row in (0, -1)))


def _largest(sources: Sequence[Selection]) -> Selection:
    return max(sources, key=lambda source: (bool(source.free_keys), source.dataset.shelf.rows))


def _filled(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not column.null_count:
        return column
    return plain(column).fill_null(0 if pa.types.is_integer(column.type) else "")


def _sortable(column: pa.ChunkedArray) -> list[Array]:
    """A missing key sorts as a stand-in does, and stays apart from it."""
    missing = [column.is_null().to_numpy(zero_copy_only=False).view(np.int8)] if column.null_count else []
    return [integers(_filled(column)), *missing]
