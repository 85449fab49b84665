"""Reporting and loss triangles: what had been reported for each period, after each delay."""

import datetime as dt
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd
import pyarrow as pa

from asknown._model.batch import Batch, Request, Source
from asknown._storage.arrays import group_ids, starts
from asknown._storage.sorting import sort_order
from asknown._time.duration import duration
from asknown._time.times import Array
from asknown.errors import InputError
from asknown.sources._batches import concatenated
from asknown.sources._delays import CountedFrom, Counting
from asknown.sources._groups import codes, compact
from asknown.sources._options import Options, check_lag, checked, require_choice
from asknown.sources._reader import reader
from asknown.sources._sheet import Sheet
from asknown.sources._totals import is_cumulative
from asknown.sources._triangle_shapes import Reports, is_triangle, reports_of


def triangle(
    source: Any,
    *,
    cumulative: bool | None = None,
    unit: str | dt.timedelta | None = None,
    counted_from: CountedFrom | None = None,
    lag_days: int | None = None,
    **options: Unpack[Options],
) -> Source:
    """A triangle, long or wide, by delay or by report date. Each period's running total is stored.

    Args:
        source: Files, a table, or `ak.sources.sql(...)`.
        cumulative: True if the figures are running totals, and False if they are increments.
        unit: What a delay counts, such as `"1d"` or `"1mo"`, if not the periods themselves.
        counted_from: `"end"` if delay 0 is a period's own last day. `"start"` if delays are ages, so that
            a year's own last day is 1 year, or 12 months.
        lag_days: How many days after its own date a report is published.
        options: How cells are spelt, as for `ak.sources.file`.

    Examples:
        >>> import pandas as pd
        >>> import asknown as ak
        >>> paid = pd.DataFrame({"accident_year": [2022, 2023], "12": [100, 110], "24": [50, None]})
        >>> store = ak.Store("example.store")
        >>> _ = store.ingest("paid", ak.sources.triangle(paid, cumulative=False))
        >>> store.as_of("2023-12-31").read("paid")["value"].tolist()
        [150.0, 110.0]
    """
    require_choice("cumulative", cumulative, (None, True, False))
    require_choice("counted_from", counted_from, (None, "start", "end"))
    counting = Counting(None if unit is None else duration(unit, "unit"), counted_from, lag_days)
    if counting.unit and not (counting.unit.months or (counting.unit.micros and counting.unit.by_wall_clock)):
        raise InputError(
            f"unit={unit!r} is not a whole number of days. Give one such as '1d', '1w' or '1mo'."
        )
    check_lag(lag_days)
    checked(options)

    def read_all(request: Request) -> Iterator[Batch]:
        parts: list[Reports] = []

        def collect(sheet: Sheet) -> Batch:
            parts.append(reports_of(sheet, counting))
            return parts[-1].batch

        batches = list(reader(source, options, collect).read(request))
        yield replace(_totals(parts, cumulative), dropped=tuple({n for b in batches for n in b.dropped}))

    return Source(read_all)


def recognises(sheet: Sheet) -> bool:
    return not sheet.request.dated and is_triangle(sheet)


def read(sheet: Sheet, *, lag_days: int | None = None) -> Batch:
    """One file on its own."""
    return _totals([reports_of(sheet, Counting(None, None, lag_days))], None)


def _totals(parts: Sequence[Reports], cumulative: bool | None) -> Batch:
    """One period's increments may lie in several files, so all are added up together."""
    sheet, batch = parts[0].sheet, concatenated([part.batch for part in parts])
    keys, locate = list(batch.defaults["keys"]), batch.locate
    assert locate
    periods, released = (
        np.concatenate(each) for each in zip(*((p.periods, p.released) for p in parts), strict=True)
    )
    cell = [*codes([batch.table.select(keys)]), compact(periods)]
    order = sort_order([*cell, compact(released)], len(periods))
    table, periods, released = batch.table.take(order), periods[order], released[order]
    opens = starts((column[order] for column in cell), len(order))
    batch = replace(batch, table=table, locate=lambda row: locate(order[row]))

    for name in table.column_names:
        if name in (*keys, "observed_at", "released_at") or not len(table):
            continue
        figures = np.asarray(table[name].cast(pa.float64(), safe=False))
        if not (is_cumulative(sheet, name, figures, opens) if cumulative is None else cumulative):
            _require_every_increment(batch, np.isnan(figures), opens, periods, released)
            totals = (
                pd.Series(np.asarray(table[name].fill_null(0))).groupby(group_ids(opens), sort=False).cumsum()
            )
            column = pa.array(totals.to_numpy(), mask=np.isnan(figures))
            batch = replace(batch, table=batch.table.set_column(table.column_names.index(name), name, column))
    return batch


def _require_every_increment(
    batch: Batch, blank: Array, opens: Array, periods: Array, released: Array
) -> None:
    """A total is wrong from the first increment that is missing or counted twice."""
    assert batch.locate
    if (twice := ~(opens | starts([released], len(opens)))).any():
        row = int(twice.argmax())
        raise InputError(
            f"{batch.locate(row - 1)} and {batch.locate(row)} are of the same period and report. "
            "Name every column that tells them apart in keys=, or add them up."
        )
    if (hole := blank[:-1] & ~blank[1:] & ~opens[1:]).any():
        raise InputError(
            f"{batch.locate(int(hole.argmax()))} is empty, and later increments of its period are not, so their "
            "total is unknown. Write 0 if nothing was reported."
        )
    first = released == released.min()
    if (cut := periods < periods[first].max()).any():
        raise InputError(
            f"{batch.locate(int(cut.argmax()))} is of a period that was already past at the first report, so its "
            "earlier increments are missing. Read all the reports at once, with ak.sources.triangle(files), "
            "or leave such periods out. If nothing was reported earlier, give the oldest period a first row of 0."
        )
