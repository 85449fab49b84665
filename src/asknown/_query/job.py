"""Answers terms for many rows: sorted once, divided by entity, and worked through on all cores."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from asknown._lazy import lazy
from asknown._query import loading
from asknown._query.readings import Selection
from asknown._query.rows import Order, Rows
from asknown._query.task import Task, answer
from asknown._query.terms import Block, Term, leaves
from asknown._query.values import Thin, Values, blank, is_null
from asknown._storage.budget import Budget, cores, in_order
from asknown._storage.dataset import Dataset
from asknown._storage.keys import KeyRange
from asknown._storage.shelf import cuts
from asknown._time.times import Times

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
        return loading.is_small(dataset, self.columns[dataset], self.budget)

    def grouped(self, key: Callable[[Term], Hashable]) -> Iterable[list[str]]:
        """The outputs' names."""
        groups: dict[Hashable, list[str]] = {}
        for name, output in self.outputs.items():
            groups.setdefault(key(output.term), []).append(name)
        return groups.values()

    def passes(self, rows: Rows) -> Iterator[Pass]:
        """Outputs whose largest datasets have the same keys are answered together."""
        self.budget.keep_pages(rows.length + sum(dataset.shelf.rows for dataset in self.columns))
        for names in self.grouped(lambda term: _largest(term.sources).free_keys):
            job = replace(self, outputs={name: self.outputs[name] for name in names})
            sources = _largest(job.sources), *job.sources
            keys = list(dict.fromkeys(key for source in sources for key in source.free_keys))
            grain, *others = {leaf.grain for output in job.outputs.values() for leaf in leaves(output.term)}
            yield Pass(job, Order(rows, keys, None if others else grain))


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
        job, order, parts = self.job, self.order, self.parts
        for dataset in job.surveyed:
            _ = dataset.releases  # found once, here, and then carried to each worker
        if executor is None and len(parts) > 1:
            for source in job.sources:  # else each thread would read the same small datasets
                if job.is_small(source.dataset):
                    loading.cached(source.dataset, KeyRange(), job.columns[source.dataset])
        tasks = (Task(job, *order.entities_in(part), order.times_in(part)) for part in parts)
        return map(Piece, parts, in_order(answer, tasks, executor))

    @lazy
    def parts(self) -> list[slice]:
        job, length, lead = self.job, self.order.length, _largest(self.job.sources)
        keys, shelf, edges = lead.free_keys, lead.dataset.shelf, {0, length}
        # A label takes about twice a feature's memory, since it has its time as well.
        most = _MOST_ROWS // (1 if all(output.part == "value" for output in job.outputs.values()) else 2)
        most = min(most, _MOST_ANSWERS // len(job.outputs) + 1, max(length // cores() + 1, _FEWEST_ROWS))
        if keys and not job.is_small(lead.dataset):
            alike = {source.dataset for source in job.sources if source.free_keys[:1] == keys[:1]}
            cells_per_row = sum(d.shelf.rows * loading.width(d, job.columns[d]) for d in alike) // shelf.rows
            free = [place for place, key in enumerate(lead.dataset.spec.keys) if key in keys]
            stored = min(job.budget.range_rows(cells_per_row), _MOST_STORED)
            rounds = max(shelf.rows // stored, (length - 1) // most) // cores() + 1
            for cut in cuts(shelf.groups(), shelf.rows // (rounds * cores())):
                edges.add(self.order.first_row_from(tuple(cut[place] for place in free), keys))
            most += most // 2  # a part that its row groups make a little long stays whole
        return [
            slice(*edge)
            for low, high in pairwise(sorted(edges))
            for edge in pairwise(np.linspace(low, high, (high - low - 1) // most + 2).astype(int).tolist())
        ]


def _largest(sources: Sequence[Selection]) -> Selection:
    return max(sources, key=lambda source: (bool(source.free_keys), source.dataset.shelf.rows))
