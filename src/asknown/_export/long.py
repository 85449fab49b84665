"""ALFRED's long form: a row for each change, with the first and last time that it stood."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa

from asknown._export.columns import clock, value_columns
from asknown._readable import Readable
from asknown._storage.arrays import group_ids, starts
from asknown._storage.sorting import match
from asknown._time.times import Array
from asknown.description import Description
from asknown.sources._sheet import PERIOD_HEADERS, plain


def long_table(view: Readable, described: Description, column: str | None) -> pa.Table:
    name, spec, columns = described.name, described.spec, value_columns(described, column)
    rows = _with_quiet_vintages(view.history(name, columns=columns or None), view.releases(name), spec.keys)
    by_day = spec.dated_by == "day"
    ends = clock(rows["superseded_at"] - np.timedelta64(1, "D" if by_day else "us"), spec.dated_by)

    table = {key: pa.array(rows[key]) for key in spec.cell if key != "observed_at"}
    if "observed_at" in rows:
        is_taken = any(plain(other) in PERIOD_HEADERS for other in (*table, *columns))
        table["observed_at" if is_taken else "date"] = clock(rows["observed_at"], spec.observed_by)
    table["realtime_start"] = clock(rows["released_at"], spec.dated_by)
    table["realtime_end"] = ends.fill_null(date.max) if by_day else ends
    for value in columns:
        cells = pa.array(rows[value], from_pandas=True)
        kind = {"integer": pa.int64(), "date": pa.date32()}.get(described.columns[value], cells.type)
        table[value] = cells.cast(kind)
    return pa.table(table)


def _with_quiet_vintages(history: pd.DataFrame, releases: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """A vintage that changed nothing repeats the entity's last change, so `nth_release` counts it.

    Both tables are in order of entity, a history then of cell and release, and so is the result.
    """
    opens = _opens_entity(releases, keys)
    change = np.full(len(releases), len(history))
    # Of the changes made at one time, the first in a history is of the oldest period.
    np.minimum.at(change, _vintage_of(history, releases, keys, opens), np.arange(len(history)))
    has_change = change < len(history)
    last = np.maximum.accumulate(np.arange(len(releases)) * (has_change | opens))
    quiet = np.flatnonzero(~has_change & has_change[last])
    if not len(quiet):
        return history
    quiet = quiet[np.argsort(change[last[quiet]], kind="stable")]
    repeated, times = change[last[quiet]], releases["released_at"].array[quiet]
    rows = history.take(np.insert(np.arange(len(history)), repeated + 1, repeated)).reset_index(drop=True)
    repeats = repeated + 1 + np.arange(len(repeated))
    rows.loc[repeats, "released_at"] = times
    rows.loc[repeats - 1, "superseded_at"] = times
    return rows


def _vintage_of(history: pd.DataFrame, releases: pd.DataFrame, keys: Sequence[str], opens: Array) -> Array:
    """Each change's row among the releases."""
    begins = _opens_entity(history, keys)
    changed, known = (
        [pa.array(frame[key][first]) for key in keys]
        for frame, first in ((history, begins), (releases, opens))
    )
    entity = match(changed, known, int(begins.sum()))[group_ids(begins)]
    time, times = pd.factorize(releases["released_at"], sort=True)
    return np.searchsorted(
        group_ids(opens) * len(times) + time,
        entity * len(times) + times.get_indexer(history["released_at"]),
    )


def _opens_entity(frame: pd.DataFrame, keys: Sequence[str]) -> Array:
    return starts((frame[key].array for key in keys), len(frame))
