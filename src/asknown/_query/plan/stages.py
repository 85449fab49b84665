"""Runs what must come before a job. A stage's output is a key of the job's rows, or a column beside them."""

from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Protocol

from asknown._query.evaluate.terms import Supplied
from asknown._query.plan.job import Job
from asknown._query.plan.rows import Rows


class Stage(Protocol):
    def __call__(self, terms: Sequence[Supplied], job: Job, rows: Rows, executor: Executor | None) -> Rows:
        """The rows, with the values of these terms added."""


def staged(job: Job, rows: Rows, executor: Executor | None) -> Rows:
    """The rows, with all that the job needs from earlier stages. Terms that share a stage run together."""
    needed = [term for source in job.sources for term in source.mapped.values()]
    needed += [term for output in job.outputs.values() for term in output.term.supplied]
    stages: dict[Stage, list[Supplied]] = {}
    for term in dict.fromkeys(needed):
        if term.stage is not None:
            stages.setdefault(term.stage, []).append(term)
    for stage, terms in stages.items():
        rows = stage(terms, job, rows, executor)
    return rows
