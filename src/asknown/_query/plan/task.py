"""One worker's share of a job: some entities, and the rows that ask about them."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from asknown._memo import Memo
from asknown._query.evaluate.events import evaluate_by_operand
from asknown._query.evaluate.terms import Block, evaluate_together
from asknown._query.fetch import loading, resident
from asknown._query.fetch.cells import Cells
from asknown._query.fetch.readings import Loaded, Readings, Selection
from asknown._query.plan.job import Job
from asknown._query.plan.rows import Rows
from asknown._query.values import RunLength
from asknown._storage.dataset import Dataset
from asknown._storage.keys import KeyRange, key_at
from asknown._storage.sorting import match, sort_by
from asknown._time.times import Array


class Task(NamedTuple):
    job: Job
    entities: pa.Table
    counts: Array
    """How many of the rows are each entity's."""
    rows: Rows
    into: Mapping[str, Array] = {}
    """Where some outputs will be kept, so that their values can be written there at once."""


def answer(task: Task) -> dict[str, RunLength]:
    job, loaded = task.job, _Loader(task)
    job.budget.keep_pages(task.rows.length)
    block, answers = _block(job, loaded, task.counts, task.rows), dict[str, RunLength]()
    groups = list(job.grouped(lambda term: tuple(dict.fromkeys(map(_stored_rows, term.sources)))))
    last_reader = {
        source.dataset: names
        for names in groups
        for name in names
        for source in job.outputs[name].term.sources
    }
    into = {job.outputs[name].term: array for name, array in task.into.items()}
    with np.errstate(all="ignore"):
        for names in groups:
            terms = [job.outputs[name].term for name in names]
            evaluate_together(terms, block, into)
            evaluate_by_operand(terms, block)
            answers |= {name: job.outputs[name].encoded(block) for name in names}
            block.forget()
            loaded.forget(
                {s.dataset for term in terms for s in term.sources if last_reader[s.dataset] is names}
            )
    return {name: _apart(found, task.into.get(name)) for name, found in answers.items()}


def _stored_rows(source: Selection) -> Hashable:
    """Outputs that read the same rows are evaluated together, so that they share what they look up."""
    dataset = source.dataset
    if not dataset.spec.is_events:
        return source
    base = dataset.base if isinstance(dataset, loading.Extension) else dataset
    return base, *source.fixed.items(), *source.row_keys.values()


def _apart(found: RunLength, own: Array | None) -> RunLength:
    """Copies values that may lie in another output's array, since that array is about to be reordered.

    `Assembly.whole` marks such values by making them read-only.
    """
    values = found.values
    if not isinstance(values, np.ndarray) or values.flags.writeable or np.may_share_memory(values, own):
        return found
    return RunLength(values.copy(), found.runs)


def _block(job: Job, loaded: Mapping[Selection, Loaded], counts: Array, rows: Rows) -> Block:
    decision = at_cutoff = Readings(loaded, counts, rows.decided, job.cutoff, rows.cutoffs)
    if rows.decided is not None:
        decision = replace(at_cutoff, limits=(rows.decided, *rows.cutoffs), by_decision=True)
    outcome, cutoff = replace(at_cutoff, outcomes=True), replace(at_cutoff, hindsight=job.hindsight)
    return Block(decision, outcome, cutoff, rows.period, rows.supplied)


class _Loader(dict[Selection, Loaded], Memo):
    """Reads a source when it is first needed, so that its rows are still in the processor's cache."""

    def __init__(self, task: Task) -> None:
        self.task, self.read = task, dict[tuple[Dataset, KeyRange], Cells]()

    def __missing__(self, source: Selection) -> Loaded:
        task, dataset, count = self.task, source.dataset, len(self.task.counts)
        keys, free = dataset.spec.keys, source.row_keys
        if task.job.resident is not None and count == 1:
            key = tuple(task.entities[free[k]][0].as_py() if k in free else source.fixed[k] for k in keys)
            self[source] = resident.find(task.job.resident, dataset, task.job.columns[dataset], key)
            return self[source]
        wanted = [task.entities[free[k]] if k in free else pa.repeat(source.fixed[k], count) for k in keys]
        span = KeyRange()
        if keys and not task.job.is_small(dataset):
            alike = keys, *free.values(), *source.fixed.items()
            span = self.remembered(alike, lambda: _span(pa.table(wanted, list(keys))))
        if (dataset, span) not in self.read:
            self.read[dataset, span] = (
                loading.cached(dataset, span, task.job.columns[dataset])
                if span == KeyRange() or not free
                else self._load(dataset, span)
            )
        found = self.read[dataset, span]
        entity = match(wanted, found.entities.columns, count)
        entity[entity < 0] = len(found.entity_rows) - 2
        self[source] = Loaded(found, entity)
        return self[source]

    def _load(self, dataset: Dataset, span: KeyRange) -> Cells:
        """A log is read once, both for itself and for its extensions."""
        if not isinstance(dataset, loading.Extension):
            return loading.load(dataset, span, self.task.job.with_extensions(dataset))
        held = self.read.get((dataset.base, span))
        if held is None or not dataset.base_columns <= set(held.table.column_names):
            held = self.read[dataset.base, span] = self._load(dataset.base, span)
        return loading.indexed(dataset, span, dataset.rows_from(held))

    def forget(self, datasets: Collection[Dataset]) -> None:
        self.read = {key: found for key, found in self.read.items() if key[0] not in datasets}
        for source in [source for source in self if source.dataset in datasets]:
            del self[source]


def _span(entities: pa.Table) -> KeyRange:
    named = sort_by(entities.drop_null(), entities.column_names)
    if not len(named):
        return KeyRange((), ())
    return KeyRange.covering(*(key_at(named, named.column_names, row) for row in (0, -1)))
