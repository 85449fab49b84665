"""Tells a snapshot that was cut off, as by a failed download, from one that is whole."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from asknown._ingest.reconcile import Comparison
from asknown._ingest.statements import SNAPSHOT, Statements
from asknown._storage.columns import integers
from asknown._storage.dataset import Dataset
from asknown._time.times import Array
from asknown.errors import InputError

# A loss is suspect if it passes all three: so many rows, this share, and this multiple of the usual.
_FEW_ROWS = 10
_SMALL_SHARE = 0.1
_TIMES_USUAL = 3
_TURNOVER = 0.25
_NEIGHBOURS = 60
_RANGE_BITS = 40
_FIELDS = {"rows": "sum", "newest": "max", "oldest": "min", "first": "min", "last": "max"}


class Sizes(NamedTuple):
    """Two summaries of one range of entities, with a row for each release.

    Each has the number of `rows`, their `newest` and `oldest` period, and the places of the `first` and `last`
    in the range.
    """

    held: pa.Table
    """This counts the rows that the batch's snapshots hold."""
    lost: pa.Table
    """This counts the rows that each release withdraws, the stored releases among them."""


def measure(comparison: Comparison) -> Sizes:
    rows = comparison.winners.rows
    lost = ~rows.live & (rows.follows(rows.live) | comparison.winners.overrides)
    return Sizes(_summary(rows, rows.live & (rows.origin == SNAPSHOT)), _summary(rows, lost))


def refuse(before: Dataset, releases: set[int], sizes: Sequence[Sizes]) -> None:
    """Judges the snapshots at `releases`, from the sizes of all the ranges in their order."""
    spec = before.spec
    holds, loses = _totals([part.held for part in sizes]), _totals([part.lost for part in sizes])
    for release in sorted(releases & set(loses.index)):
        lost = loses.loc[release]
        if release not in holds.index:
            fault = "is empty"
        elif lost["newest"] > (held := holds.loc[release])["newest"] and spec.frequency != "records":
            days = pa.array([int(held["newest"]), int(lost["newest"])], spec.calendar.arrow_type).to_pylist()
            fault = f"ends at {days[0]}, where the release before it reached {days[1]}"
        else:
            is_large = lost["rows"] > _SMALL_SHARE * (lost["rows"] + held["rows"])
            # A file that is sorted by its keys loses its last entities first, however little of it is missing.
            if lost["rows"] < _FEW_ROWS or not (is_large or lost["first"] > held["last"]):
                continue
            usual = _usual(loses, np.union1d(before.releases, list(releases)), release)
            # Files of one period each lose a whole period every time, so what is usual cannot excuse that.
            is_turnover = lost["rows"] > _TURNOVER * held["rows"] and lost["newest"] < held["oldest"]
            if lost["rows"] <= _TIMES_USUAL * usual and not is_turnover:
                continue
            fault = (
                "lacks the earlier periods"
                if is_turnover
                else f"holds {held['rows']:,} rows, and a release usually withdraws up to {usual:,}"
                if is_large
                else "lacks just the last rows in the order of the keys"
            )
        raise InputError(
            f"The snapshot of {before.name!r} released on {spec.clock.text(release)} {fault}. It would withdraw "
            f"{lost['rows']:,} rows. If the file was cut off, fetch it again. If it holds only new and changed "
            "rows, pass snapshot=False, or whole=False to ak.sources.dumps. If the data really shrank, "
            "pass shrinks=True."
        )


def _summary(rows: Statements, chosen: Array) -> pa.Table:
    place = np.flatnonzero(chosen)
    release = rows.release[place].astype(np.int64)
    is_dated = "observed_at" in rows.layout.cell
    period = integers(rows.table["observed_at"])[place].astype(np.int64) if is_dated else np.zeros_like(place)
    if len(place) and release.min() == release.max():
        return pa.table(
            [release[:1], [len(place)], [period.max()], [period.min()], place[:1], place[-1:]],
            ["release", *_FIELDS],
        )
    totals = [("place", "count"), ("period", "max"), ("period", "min"), ("place", "min"), ("place", "max")]
    grouped = (
        pa.table({"release": release, "period": period, "place": place}).group_by("release").aggregate(totals)
    )
    return grouped.select(["release", *map("_".join, totals)]).rename_columns(["release", *_FIELDS])


def _totals(parts: Sequence[pa.Table]) -> pd.DataFrame:
    """Adds up the ranges' summaries. The number of a range goes above its places, to keep them in order."""
    frame = pa.concat_tables(parts).to_pandas()
    offset = np.repeat(np.arange(len(parts)) << _RANGE_BITS, [len(part) for part in parts])
    return (
        frame.assign(first=frame["first"] + offset, last=frame["last"] + offset)
        .groupby("release")
        .agg(_FIELDS)
    )


def _usual(loses: pd.DataFrame, releases: Array, release: int) -> int:
    """Gives how many rows the releases nearby withdraw. A quantile keeps one large loss from counting as usual."""
    others = releases[releases != release]
    place = int(np.searchsorted(others, release))
    near = others[max(place - _NEIGHBOURS, 1) : place + _NEIGHBOURS]  # the first can withdraw nothing
    counts = loses["rows"].reindex(near, fill_value=0)
    return int(counts.quantile(0.9, interpolation="lower")) if len(near) else 0
