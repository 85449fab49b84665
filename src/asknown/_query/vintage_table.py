"""Expressions over one vintage, as a table of entities and periods."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from asknown._model.nodes import Node
from asknown._query.bind.binder import Binder
from asknown._query.cutoff import Cutoff
from asknown._query.deliver.merge import collect
from asknown._query.evaluate.series import Series
from asknown._query.evaluate.terms import InVintage
from asknown._query.fetch import tables
from asknown._query.fetch.cells import Cells
from asknown._query.fetch.readings import Selection
from asknown._query.fetch.scan import Scan, check_key, key_filter, period_range
from asknown._query.plan.job import Job, Output
from asknown._query.plan.rows import Rows
from asknown._query.stages.binder import StagingBinder
from asknown._query.stages.columns import key_types
from asknown._query.stopped_peers import require_max_age
from asknown._query.values import Columns, Typed, is_null, time_type, to_table
from asknown._storage.budget import Budget
from asknown._storage.columns import whole
from asknown._storage.log import unknown
from asknown._storage.sorting import distinct
from asknown._time.calendar import Calendar
from asknown.errors import InputError

_PERIOD = "observed_at"


def read(
    binder: StagingBinder,
    expressions: Mapping[str, Node],
    cutoff: Cutoff,
    budget: Budget,
    keys: Any,
    start: Any,
    end: Any,
) -> Columns:
    series = {name: _bind(binder, name, node) for name, node in expressions.items()}
    calendar = _common_calendar(series)
    sources = list(dict.fromkeys(source for one in series.values() for source in one.sources))
    names = list(dict.fromkeys(key for source in sources for key in source.free_keys))
    if taken := {*names, _PERIOD} & set(series):
        raise InputError(
            f"{taken.pop()!r} is already a column of the result. Give the expression another name."
        )
    listing = [source for source in sources if len(source.free_keys) == len(names)]
    if not listing:
        raise InputError(
            f"No one dataset here has all the keys {names}, so there are no rows to list. Read them apart."
        )
    wanted = key_filter(keys, names)
    for key in set(wanted) - set(names):
        raise unknown("key", key, names, "these expressions")
    key_types((key, source) for source in sources for key in source.free_keys)

    cutoff = cutoff.interpreted(binder.columns)
    found = [
        _periods(source, binder, calendar, cutoff, budget, wanted).select([*names, _PERIOD])
        for source in listing
    ]
    places = distinct(pa.concat_tables(found))
    period, (first, last) = places[_PERIOD].to_numpy(), period_range(calendar, start, end)
    places = places.filter(
        (period >= (-np.inf if first is None else first)) & (period <= (np.inf if last is None else last))
    )
    period = places[_PERIOD].to_numpy()

    outputs = {name: Output(InVintage(one.type, one.sources, one)) for name, one in series.items()}
    rows = Rows(len(places), {key: places[key] for key in names}, period=period)
    job = Job(outputs, binder.columns, cutoff, budget)
    require_max_age(binder.comparisons, job, None)
    values = collect(job, rows)
    kept = np.flatnonzero(~np.logical_and.reduce([is_null(column.values) for column in values.values()]))
    columns = {key: tables.key_column(whole(places[key]), kept) for key in names}
    if any(source.dataset.spec.observed_by for source in sources):
        shown = pa.array(calendar.shown(period[kept]), calendar.arrow_type)
        columns[_PERIOD] = Typed(shown, time_type("instant" if calendar.stamped else "day"))
    return columns | {name: Typed(column.take(kept), kind) for name, (column, kind) in values.items()}


def _bind(binder: Binder, name: str, node: Node) -> Series:
    if node.shape != "series":
        raise InputError(f"{name!r} is {node}, which needs a decision. Read a series, or use training_set().")
    series = binder.series(node)
    if any(source.mapped for source in series.sources):
        raise InputError(
            f"{name!r} is {node}, whose key is read at a decision. Fix the key, or use training_set()."
        )
    if series.axis.frequency == "events":
        raise InputError(f"{name!r} is {node}, and events have no periods. Read the dataset by name.")
    return series


def _common_calendar(series: Mapping[str, Series]) -> Calendar:
    if not series:
        raise InputError("There is nothing to read. Give a dataset's name, or {name: expression}.")
    kinds = {(one.axis.frequency, one.axis.calendar.grid): name for name, one in series.items()}
    if len(kinds) > 1:
        listed = " and ".join(f"{name!r} ({frequency})" for (frequency, _), name in kinds.items())
        raise InputError(f"The periods of {listed} do not line up. Use .resample(), or read them apart.")
    return next(iter(series.values())).axis.calendar


def _periods(
    source: Selection,
    binder: Binder,
    calendar: Calendar,
    cutoff: Cutoff,
    budget: Budget,
    wanted: Mapping[str, Any],
) -> pa.Table:
    """The entities and periods in which a column that is named has a value."""
    dataset = source.dataset
    for key, values in wanted.items():
        for value in values:
            check_key(dataset, key, value)
    keys = {**wanted, **{key: [value] for key, value in source.fixed.items()}}
    columns = binder.columns[dataset]
    scan = Scan(dataset, budget, None if columns is None else sorted(columns), keys)
    time, own = cutoff.last_visible(dataset), dataset.spec.calendar

    def read(cells: Cells) -> Columns:
        rows = tables.in_force(scan, cells, time, binder.named[source])
        period = cells.period[cells.cell_of_row[rows]]
        period = period if own.unit == calendar.unit else calendar.containing(own, period)
        return tables.keys_of(cells, cells.entity_of_row[rows]) | {_PERIOD: Typed(period, "key")}

    return to_table(tables.stack(scan.map(read)))
