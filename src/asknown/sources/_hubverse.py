"""The target time series of hubverse forecast hubs, and FluSight's older weekly files."""

from functools import partial
from typing import Any, Unpack

import numpy as np
import pandas as pd
import pyarrow as pa

from asknown._model.batch import Batch, Source
from asknown.sources._cells import measurements
from asknown.sources._dates import clock, days
from asknown.sources._long import keys_and_values
from asknown.sources._options import Options, check_lag
from asknown.sources._reader import reader
from asknown.sources._sheet import Sheet, plain

_PERIODS = ("observed_at", "target_end_date", "target_date", "date")
_NOT_TASK_IDS = ("_name", "_rate", "population")
_NAME_IS_NO_RELEASE = (
    "A date in the name of a hub's file is the last week that it covers, not its release. "
    "To date such files by their names, say how many days later they came out: "
    "ak.sources.dumps(path, lag_days=4)."
)
_AS_OF_IS_NO_RELEASE = (
    "Its as_of {} is the newest period that it holds, so a reference date and not a release: a period's "
    "figures come out after it ends. Say how many days later: ak.sources.hubverse(path, lag_days=4)."
)


def hubverse(source: Any, *, lag_days: int | None = None, **options: Unpack[Options]) -> Source:
    r"""Reads a forecast hub's target time series, keyed by its task ids and dated by `as_of`.

    Each `as_of` restates the locations that it holds, from its oldest period on.

    Args:
        source: A path, a glob, a folder, a list of those, or a table.
        lag_days: Where an `as_of` is just the newest period that it holds, how many days later it came out.
        **options: How the cells are spelt, as for `file`.

    Examples:
        >>> from pathlib import Path
        >>> import asknown as ak
        >>> _ = Path("time-series.csv").write_text(
        ...     "as_of,location,target_end_date,observation\n"
        ...     "2025-01-25,01,2025-01-18,8\n"
        ...     "2025-01-25,01,2025-01-25,9\n"
        ... )
        >>> store = ak.Store("example.store")
        >>> _ = store.ingest("flu", ak.sources.hubverse("time-series.csv", lag_days=4))
        >>> store.as_of().releases("flu")["released_at"].astype(str).tolist()
        ['2025-01-29']
    """
    check_lag(lag_days)
    return reader(source, options, partial(read, lag_days=lag_days), must_join=must_join)


def recognises(sheet: Sheet) -> bool:
    if sheet.find("released_at") or not sheet.find(*_PERIODS):
        return False
    if sheet.find("observation", "oracle_value"):
        return bool(sheet.find("as_of", "target_end_date", "target_date", "location"))
    return all(sheet.find(name) for name in ("date", "location", "location_name", "value"))


def must_join(sheet: Sheet) -> bool:
    """What an `as_of` means depends on all the periods that it holds, in whichever file."""
    return bool(sheet.find("as_of")) and not sheet.request.dated


def read(sheet: Sheet, *, lag_days: int | None = None) -> Batch:
    if sheet.find("oracle_value"):
        raise sheet.refuse("it is a hub's oracle output, which has only final values. Load its time series.")
    sheet = sheet.with_plain_names()
    period, as_of = sheet.require(*_PERIODS), sheet.find("as_of")
    value = sheet.require("observation", "value")
    others = [column for column in sheet.columns if column not in (period, as_of, value)]
    keys = sheet.request.keys
    if keys is None:
        keys = tuple(sheet.our_name(column) for column in others if not plain(column).endswith(_NOT_TASK_IDS))
    name = sheet.our_name(value)
    columns = {
        "observed_at": clock(sheet, period),
        sheet.request.rename.get("value", "value") if name == value else name: measurements(sheet, value),
        **keys_and_values(sheet, skip=(period, as_of, value), keys=keys),
    }
    if as_of is None:
        return sheet.batch(columns, defaults={"keys": keys}, why_undated=_NAME_IS_NO_RELEASE)

    released = days(sheet, as_of)
    newest = pd.Series(days(sheet, period)).groupby(released).transform("max").to_numpy("M8[D]")
    is_reference = released == newest
    assumptions = []
    if is_reference.any():
        if lag_days is None:
            why = _AS_OF_IS_NO_RELEASE.format(released[is_reference][0])
            return sheet.batch(columns, defaults={"keys": keys}, why_undated=why)
        released = released + np.timedelta64(lag_days, "D") * is_reference
        assumptions.append(
            f"An as_of that is its own newest period is taken as released {lag_days} days later."
        )
    if len(early := np.unique(released[released <= newest])):
        assumptions.append(
            "as_of is taken as the release even where it holds a period that had not ended, "
            f"first on {early[0]}."
        )
    columns["released_at"] = pa.array(released)
    # The hubverse allows only whole versions. But real hubs update their locations on different days, and cut
    # old seasons off without retracting them.
    is_ours_to_say = sheet.request.snapshot is None
    return sheet.batch(
        columns,
        defaults={"keys": keys},
        assumptions=tuple(assumptions),
        snapshot="entity" if is_ours_to_say else None,
        from_oldest=is_ours_to_say,
    )
