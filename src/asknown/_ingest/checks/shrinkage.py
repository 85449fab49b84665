"""Tells a snapshot that was cut off, as by a failed download, from one that is whole."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from asknown._ingest.reconcile import Comparison
from asknown._storage.columns import integers
from asknown._storage.dataset import Dataset
from asknown._storage.layout import FileLayout
from asknown.errors import InputError

# A loss is suspect if it passes all three: so many rows, this share, and this multiple of the usual.
_FEW_ROWS = 10
_SMALL_SHARE = 0.1
_TIMES_USUAL = 3
_NEIGHBOURS = 60


def sizes(table: pa.Table) -> pa.Table:
    """For each release among these rows, how many there are and their newest period."""
    release = integers(table["released_at"]).astype(np.int64, copy=False)
    dated = "observed_at" in table.column_names
    period = integers(table["observed_at"]) if dated else np.zeros(len(table), np.int8)
    if len(table) and release.min() == release.max():
        return pa.table({"release": release[:1], "rows": [len(table)], "newest": [int(period.max())]})
    rows = pa.table({"release": release, "period": period.astype(np.int64, copy=False)})
    grouped = rows.group_by("release").aggregate([("period", "count"), ("period", "max")])
    return grouped.select(["release", "period_count", "period_max"]).rename_columns(
        ["release", "rows", "newest"]
    )


def stated(table: pa.Table, layout: FileLayout) -> pa.Table:
    """The `sizes` of what a snapshot holds."""
    clocks, present = table.select(_clocks(layout)), layout.present(table)
    return sizes(clocks if present.all() else clocks.filter(present))


def withdrawn(comparison: Comparison) -> pa.Table:
    """The `sizes` of what each release takes away, the stored releases among them."""
    rows = comparison.winners.rows
    gone = ~rows.live & (rows.follows(rows.live) | comparison.winners.overrides)
    return sizes(rows.table.select(_clocks(rows.layout)).filter(gone))


def refuse(before: Dataset, releases: set[int], held: Sequence[pa.Table], lost: Sequence[pa.Table]) -> None:
    """Judges the snapshots at `releases`, by the `sizes` of what they hold and of what each release loses."""
    spec, holds, loses = before.spec, _totals(held), _totals(lost)
    for release in sorted(releases & set(loses.index)):
        gone, newest_gone = loses.loc[release]
        left, newest_left = holds.loc[release] if release in holds.index else (0, 0)
        if not left:
            fault = "is empty"
        elif spec.frequency not in ("records", "events") and newest_gone > newest_left:
            days = pa.array([int(newest_left), int(newest_gone)], spec.calendar.arrow_type).to_pylist()
            fault = f"ends at {days[0]}, where the release before it reached {days[1]}"
        elif gone >= _FEW_ROWS and gone > _SMALL_SHARE * (gone + left):
            usual = _usual(loses, np.union1d(before.releases, list(releases)), release)
            if gone <= _TIMES_USUAL * usual:
                continue
            fault = f"holds {left:,} rows, and a release usually withdraws up to {usual:,}"
        else:
            continue
        raise InputError(
            f"The snapshot of {before.name!r} released on {spec.clock.text(release)} {fault}. It would withdraw "
            f"{gone:,} rows. If the file was cut off, fetch it again. If it holds only new and changed rows, "
            "pass snapshot=False. If the data really shrank, pass shrinks=True."
        )


def _usual(loses: pd.DataFrame, releases: np.ndarray, release: int) -> int:
    """What the other releases nearby withdraw. One large loss among them does not make such losses usual."""
    others = releases[releases != release]
    place = int(np.searchsorted(others, release))
    near = others[max(place - _NEIGHBOURS, 1) : place + _NEIGHBOURS]  # the first can withdraw nothing
    counts = loses["rows"].reindex(near, fill_value=0)
    return int(counts.quantile(0.9, interpolation="lower")) if len(near) else 0


def _totals(parts: Sequence[pa.Table]) -> pd.DataFrame:
    empty = pa.table(dict.fromkeys(("release", "rows", "newest"), pa.array([], pa.int64())))
    return (
        pa.concat_tables([empty, *parts]).to_pandas().groupby("release").agg({"rows": "sum", "newest": "max"})
    )


def _clocks(layout: FileLayout) -> list[str]:
    return [name for name in ("observed_at", "released_at") if name in layout.order]
