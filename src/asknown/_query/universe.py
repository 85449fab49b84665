"""Which entities and periods a dataset knew of, and when."""

from dataclasses import dataclass

import numpy as np

from asknown._query.bind.binder import Binder
from asknown._query.cutoff import Cutoff
from asknown._query.deliver.merge import collect
from asknown._query.evaluate.series import Series
from asknown._query.evaluate.terms import Block, Term
from asknown._query.fetch import tables
from asknown._query.fetch.axis import is_real
from asknown._query.fetch.cells import UNOBSERVED
from asknown._query.fetch.scan import Scan
from asknown._query.operators.latest import within_age
from asknown._query.plan.job import Job, Output
from asknown._query.plan.rows import Rows
from asknown._query.values import Columns, Typed, Values, numbers, to_arrow
from asknown._storage.arrays import expand_ranges, slices
from asknown._storage.sorting import sort_order
from asknown._time.duration import Duration
from asknown._time.times import Array, Times

_PAIRS = 2**22


def pairs(
    binder: Binder,
    scan: Scan,
    times: Times,
    max_age: Duration | None,
    cutoff: Cutoff,
) -> tuple[Array, Columns]:
    """Each time, by its index, with the entities known then; in the order of the times, then of the keys."""
    dataset, budget = scan.dataset, scan.budget
    series = binder.existence(dataset)
    term = _HasAnyValue("boolean", series.sources, series) if max_age is None else within_age(series, max_age)
    job = Job({"known": Output(term)}, binder.columns, cutoff, budget)

    known = tables.stack(list(tables.entities_by_range(scan, cutoff.last_visible(dataset))))
    visible = dataset.spec.clock.visible(times)
    by_time = np.argsort(visible, kind="stable")
    first = np.searchsorted(visible[by_time], np.asarray(known.pop("released_at").values))
    keys = {key: to_arrow(*column) for key, column in known.items()}
    found = [(np.empty(0, np.int64),) * 2]
    for part in slices(len(times) - first, _PAIRS):
        place, entity = expand_ranges(first[part], len(times) - first[part])
        time, entity = by_time[place], entity + part.start
        if dataset.spec.is_events and max_age is None:
            found.append((time, entity))
            continue
        rows = Rows(len(time), {key: column.take(entity) for key, column in keys.items()}, times.take(time))
        alive = numbers(collect(job, rows)["known"].values) > 0
        found.append((time[alive], entity[alive]))
    time, entity = map(np.concatenate, zip(*found, strict=True))
    order = sort_order([time], len(time))
    return time[order], {
        key: Typed(values.take(entity[order]), kind) for key, (values, kind) in known.items()
    }


@dataclass(eq=False)
class _HasAnyValue(Term):
    """A forecast counts too."""

    series: Series

    def _values(self, block: Block) -> Values:
        anything = self.series.newest(block.decision, np.full(len(block), UNOBSERVED // 2))
        return is_real(anything.period).astype(np.float64)
