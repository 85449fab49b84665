"""Divides a job: its rows are sorted once, cut into ranges of entities, and worked through on all cores."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from asknown._progress import counted
from asknown._query.evaluate.terms import leaves
from asknown._query.fetch import loading
from asknown._query.fetch.readings import Selection
from asknown._query.plan import wide
from asknown._query.plan.job import Job
from asknown._query.plan.rows import Order, Rows
from asknown._query.plan.task import Task, answer
from asknown._query.values import RunLength
from asknown._storage.budget import cores, in_order
from asknown._storage.keys import KeyRange
from asknown._storage.sorted_files import ranges_of
from asknown._time.times import Array

# Threads take turns between NumPy's calls, so a task is large enough for each call to be long.
_FEWEST_ROWS, _MOST_ROWS = 2**15, 2**18
_MOST_STORED = 2**19
_FEWEST_BYTES = 2**22


def passes(job: Job, rows: Rows) -> Iterator[Pass]:
    """Divides a job into passes, each with the outputs whose largest datasets have the same keys.

    Every output must read some dataset.
    """
    job.budget.keep_pages(rows.length + sum(dataset.files.rows for dataset in job.columns))
    for names in job.grouped(lambda term: tuple(_largest(term.sources).row_keys.values())):
        part = replace(job, outputs={name: job.outputs[name] for name in names})
        sources = _largest(part.sources), *part.sources
        keys = list(dict.fromkeys(key for source in sources for key in source.row_keys.values()))
        grain, *others = {leaf.grain for output in part.outputs.values() for leaf in leaves(output.term)}
        supplied = {
            name: rows.supplied[name]
            for output in part.outputs.values()
            for term in output.term.supplied
            for name in term.columns
        }
        whole = Pass(part, Order(replace(rows, supplied=supplied), keys, None if others else grain))
        if len(names) > wide.MOST_OUTPUTS and len(whole.parts) > cores():
            yield from (Pass(narrow, whole.order) for narrow in wide.narrow_jobs(part))
        else:
            yield whole


class Piece(NamedTuple):
    """The answers for some of a pass's distinct rows."""

    rows: slice
    columns: dict[str, RunLength]


@dataclass(frozen=True)
class Pass:
    """Some of a job's outputs, divided by ranges of entities."""

    job: Job
    order: Order

    def answers(self, executor: Executor | None, into: Mapping[str, Array]) -> Iterator[Piece]:
        """Answers the parts in order. Our own threads may write an output straight `into` its array."""
        job, order, parts = self.job, self.order, self.parts
        for prepare in job.preparations:
            prepare()  # What it finds is then carried to each worker.
        if executor is None and len(parts) > 1:
            for source in job.sources:  # Otherwise each thread would read the same small datasets.
                if job.is_small(source.dataset):
                    loading.cached(source.dataset, KeyRange(), job.columns[source.dataset])
        shared = into.items() if executor is None else ()
        tasks = (
            Task(job, *order.entities_in(part), order.times_in(part), {name: a[part] for name, a in shared})
            for part in parts
        )
        return counted(
            map(Piece, parts, in_order(answer, tasks, executor), strict=False), "Computing parts", len(parts)
        )

    @cached_property
    def parts(self) -> list[slice]:
        """The rows of each task. They end where row groups do, so that no two tasks read the same group."""
        job, length, lead = self.job, self.order.length, _largest(self.job.sources)
        keys, files, edges = [*lead.row_keys.values()], lead.dataset.files, {0, length}
        # A label takes about twice a feature's memory, since it has its time as well.
        most = _MOST_ROWS // (1 if all(output.part == "value" for output in job.outputs.values()) else 2)
        fitting = max(job.budget.held_bytes, _FEWEST_BYTES) // (2 * cores() * job.row_bytes) + 1
        most = min(most, fitting, max(length // cores() + 1, _FEWEST_ROWS))
        if keys and not job.is_small(lead.dataset):
            alike = {source.dataset for source in job.sources if [*source.row_keys.values()][:1] == keys[:1]}
            width = sum(d.files.rows * d.files.width(job.columns[d]) for d in alike) // files.rows
            free = [place for place, key in enumerate(lead.dataset.spec.keys) if key in lead.row_keys]
            stored = min(job.budget.range_rows(width), _MOST_STORED)
            rounds = max(files.rows // stored, (length - 1) // most) // cores() + 1
            extents = files.extents(job.columns[lead.dataset])
            for span in ranges_of(extents, sum(extent.size for extent in extents) // (rounds * cores()))[1:]:
                edges.add(self.order.first_row_from(tuple(span.low[place] for place in free), keys))
            most += most // 2  # A part that its row groups make a little too long stays whole.
        return [
            slice(*edge)
            for low, high in pairwise(sorted(edges))
            for edge in pairwise(np.linspace(low, high, (high - low - 1) // most + 2).astype(int).tolist())
        ]


def _largest(sources: Sequence[Selection]) -> Selection:
    return max(sources, key=lambda source: (bool(source.row_keys), source.dataset.files.rows))
