"""Refuses a use of `across` that would go on counting, or would quietly lose, entities that have stopped."""

from collections.abc import Iterable

from asknown._query import stopped
from asknown._query.fetch.scan import Scan
from asknown._query.plan.job import Job
from asknown._query.stages.binder import Comparison
from asknown._time.times import Times
from asknown.errors import InputError


def require_max_age(comparisons: Iterable[Comparison], job: Job, until: Times | None) -> None:
    """With `until`, only the entities that had stopped by then matter."""
    unbounded = {
        s: each.node for each in comparisons if each.node.options["max_age"] is None for s in each.sources
    }
    for source, node in unbounded.items():
        scan, time = Scan.of_source(source, job.budget, None), job.cutoff.last_visible(source.dataset)
        stopped.refuse_stopped(scan, time, source.free_keys, until, node.suffix())


def require_gaps(comparisons: Iterable[Comparison], job: Job) -> None:
    """A label on a total is null while that lacks an entity, and then goes on with the survivors alone."""
    for _, sources, label in comparisons:
        for source in sources if label is not None and label.options["gaps"] is None else ():
            scan, time = Scan.of_source(source, job.budget, None), job.cutoff.last_visible(source.dataset)
            if len(found := stopped.find(scan, time, source.free_keys, None)):
                raise InputError(
                    f"{label} reads entities that stopped reporting, such as {found[:1].to_pylist()[0]}. Say what "
                    'their missing periods mean: add gaps="last" (the last value goes on), a number such as gaps=0, '
                    'or gaps="drop" to leave out the rows that lack one, which biases the rest.'
                )
