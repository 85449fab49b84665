"""What was dropped between two of ALFRED's downloads.

A download does not say what ended just before its window. But its first day lists every value then in force,
so a value that an earlier window left standing, and that this day lacks, was withdrawn by then.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from asknown._model.batch import BASIS, CARRIED, IMPLIED, Batch
from asknown._time.parse import read_time, read_times
from asknown._time.times import BadTime
from asknown.sources._sheet import Sheet

_CLOCKS = ("observed_at", "released_at")


def window_edge(sheet: Sheet, name: str, evident: np.datetime64) -> np.datetime64:
    """The window's first or last day, as a reply of the API states it or else as the rows show it."""
    if name not in sheet.envelope:
        return evident
    return read_time(sheet.envelope[name], f"The {name} of {sheet.origin}").micros.view("M8[us]")[0]


def with_dropped_at_joins(batch: Batch, sheet: Sheet, closes: np.datetime64, whole: bool | None) -> Batch:
    """Adds the withdrawals where this window meets others, be they in the same source or in the store."""
    table = batch.table
    key = next(iter(sheet.request.keys or batch.defaults.get("keys", ())), None)
    values = [name for name in table.column_names if name not in (*_CLOCKS, BASIS, key)]
    if len(values) != 1 or not all(
        name in table.column_names and pa.types.is_date(table[name].type) for name in _CLOCKS
    ):
        return batch
    if "windows" not in sheet.shared:
        sheet.shared["windows"] = {}
        for part in sheet.request.stored(values):
            _remember(sheet, _by_series(part, key, values[0]))
    own, dropped = _by_series(table, key, values[0]), []
    for series, rows in own.items():
        if others := sheet.shared["windows"].get(series):
            joins = _joins(rows, pd.concat(others), int(closes.astype("M8[D]").astype(int)))
            dropped += [
                (series, period, day)
                for day, *sides in joins
                for period in _dropped(sheet, day, *sides, whole=whole)
            ]
    if dropped:
        batch = _with_withdrawals(batch, key, dropped)
        own = _by_series(batch.table, key, values[0])
    _remember(sheet, own)
    return batch


def _remember(sheet: Sheet, by_series: dict[object, pd.DataFrame]) -> None:
    for series, rows in by_series.items():
        sheet.shared["windows"].setdefault(series, []).append(rows)


def _by_series(table: pa.Table, key: str | None, value: str) -> dict[object, pd.DataFrame]:
    """The rows, with their clocks as days since 1970."""
    if not {*_CLOCKS, value, key} - {None} <= set(table.column_names):
        return {}
    try:
        period, release = (read_times(table[name]).days for name in _CLOCKS)
    except BadTime:  # ingest names the row
        return {}
    carried = BASIS in table.column_names and np.asarray(table[BASIS]) == CARRIED
    rows = pd.DataFrame(
        {"period": period, "release": release, "value": np.asarray(table[value]), "carried": carried}
    )
    return dict(iter(rows.groupby(table[key].to_pandas(), observed=True))) if key else {None: rows}


def _joins(
    own: pd.DataFrame, others: pd.DataFrame, closes: int
) -> list[tuple[int, pd.DataFrame, pd.DataFrame]]:
    """Each day on which one window opens after another, with the rows of the earlier and of the later."""
    joins, opens = [], own["release"].min()
    if own["carried"].any() and (others["release"].max() < opens or _opens_next(others, opens)):
        settled = others["period"][others["release"] == opens]
        joins.append((opens, others[(others["release"] < opens) & ~others["period"].isin(settled)], own))
    if _opens_next(others, closes + 1):
        later = others["release"][others["release"] > closes].min()
        joins.append((later, own, others))
    return joins


def _opens_next(rows: pd.DataFrame, day: int) -> bool:
    """Whether the first of these rows from that day on open a window. If not, some window spans the day."""
    later = rows[rows["release"] >= day]
    return bool(later["carried"][later["release"] == later["release"].min()].any())


def _dropped(
    sheet: Sheet, day: int, earlier: pd.DataFrame, later: pd.DataFrame, *, whole: bool | None
) -> pd.Index:
    before, after = _in_force(earlier, day), _in_force(later, day)
    lacking, kept = before.index.difference(after.index), before.index.intersection(after.index)
    if whole or lacking.empty:
        return lacking
    # A list of changes repeats no value, and a download may have been limited to some periods.
    repeats = (before[kept] == after[kept]).any()
    certain = repeats & (lacking >= later["period"].min()) & (lacking <= later["period"].max())
    if whole is None and not certain.all() and (repeats or 2 * len(kept) >= len(before)):
        period, opening = np.array([lacking[~certain][0], day], "M8[D]")
        raise sheet.refuse(
            f"the download whose window opens on {opening} lacks periods that the one before it had, such as "
            f"{period}. If it was of all periods, they were withdrawn: ak.sources.alfred(path, whole=True). "
            "If it was of only some, they stand: ak.sources.alfred(path, whole=False)."
        )
    return lacking[certain]


def _in_force(rows: pd.DataFrame, day: int) -> pd.Series:
    known = rows[rows["release"] <= day].sort_values("release", kind="stable")
    return known.drop_duplicates("period", keep="last").set_index("period")["value"].dropna()


def _with_withdrawals(batch: Batch, key: str | None, dropped: list[tuple[object, int, int]]) -> Batch:
    table, locate = batch.table, batch.locate or str
    series, *clocks = zip(*dropped, strict=True)
    columns = {name: pa.array(np.array(days, "M8[D]")) for name, days in zip(_CLOCKS, clocks, strict=True)}
    columns[BASIS] = pa.array(np.full(len(dropped), IMPLIED, np.int8))
    if key:
        columns[key] = pa.array(series).cast(table[key].type)
    stated = len(table)
    return replace(
        batch,
        table=pa.concat_tables([table, pa.table(columns)], promote_options="permissive"),
        locate=lambda row: locate(row) if row < stated else "a period that it lacks",
    )
