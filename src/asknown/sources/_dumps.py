"""Whole copies of a table, each dated by its file's or its folder's name."""

from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from asknown._model.batch import Batch, Source
from asknown._time.duration import DAY
from asknown._time.parse import read_time, read_times
from asknown._time.times import BadTime
from asknown.sources import _hubverse
from asknown.sources._dated_names import named_time
from asknown.sources._options import Options, check_lag
from asknown.sources._reader import reader
from asknown.sources._recognise import may_split, recognise
from asknown.sources._sheet import Sheet


def dumps(
    source: Any, *, whole: bool = True, lag_days: int | None = None, **options: Unpack[Options]
) -> Source:
    r"""Reads copies of a table, each released on the date in its name or its folder's.

    Args:
        source: A path, a glob, a folder, or a list of those.
        whole: Whether each copy is the whole table, so that what it lacks is withdrawn. Pass False for files
            of new and changed rows.
        lag_days: How many days after the date in its name each file came out. It is needed where a file is
            named after the last week or month that it covers.
        **options: How the cells are spelt, as for `file`.

    Examples:
        >>> from pathlib import Path
        >>> import asknown as ak
        >>> _ = Path("sales_2024-02-05.csv").write_text("period,sales\n2024-01,10\n")
        >>> _ = Path("sales_2024-03-05.csv").write_text("period,sales\n2024-01,11\n2024-02,12\n")
        >>> store = ak.Store("example.store")
        >>> print(store.ingest("sales", ak.sources.dumps("sales_*.csv")))
        sales: 2 new, 1 revised, 0 withdrawn, 0 unchanged (version 1)
        >>> store.as_of("2024-03-04").read("sales")["sales"].tolist()
        [10]
    """
    check_lag(lag_days)
    return reader(source, options, partial(read, whole=whole, lag_days=lag_days), may_split)


def read(sheet: Sheet, *, whole: bool, lag_days: int | None) -> Batch:
    named, named_by = named_time(sheet)
    partition, is_partition, _ = named_by.partition("=")
    if is_partition and partition in sheet.columns:  # a folder such as date=2024-05-31 is then no column
        sheet = replace(sheet, table=sheet.table.drop_columns(partition))
    # A copy's name dates all that it holds, so any ends and delays in it are values.
    batch = recognise(replace(sheet, request=replace(sheet.request, dated=True)))(sheet)
    if "released_at" in batch.table.column_names or (_hubverse.recognises(sheet) and sheet.find("as_of")):
        raise sheet.refuse("it has release times of its own. Ingest it directly, without ak.sources.dumps.")
    if lag_days is None and not sheet.request.dated and _names_newest_period(sheet, batch, named):
        raise sheet.refuse(
            f"the date in its name, {named}, is the last period that it covers, and a period's figures come "
            "out after it ends. Say how many days later: ak.sources.dumps(path, lag_days=4), or 0 if the copy "
            "was made on that period's last day."
        )
    when = f"{lag_days} days after" if lag_days else "on"
    keyed = sheet.request.keys or batch.defaults.get("keys")
    return replace(
        batch,
        released_at=_later(named, lag_days) if lag_days else named,
        release_assumption=f"Each file is taken as released {when} the date in its name (a month: its last day).",
        snapshot=whole and ("dataset" if keyed else True),
    )


def _names_newest_period(sheet: Sheet, batch: Batch, named: str) -> bool:
    """A nightly copy may well hold its own day. But a week or a month is not counted up on its last day."""
    if "observed_at" not in batch.table.column_names or "T" in named:
        return False
    try:
        periods = read_times(pc.unique(batch.table["observed_at"]).drop_null()).midnights_as_dates()
    except BadTime:  # ingest names the row
        return False
    frequency = sheet.request.frequency or batch.defaults.get("frequency") or periods.named
    if (
        periods.kind != "date"
        or not len(periods)
        or frequency in ("D", "h", "irregular", "records", "events")
    ):
        return False
    days = np.unique(periods.days)
    if not (frequency or _hubverse.recognises(sheet) or (len(days) > 1 and np.diff(days).min() >= 7)):
        return False
    name = read_time(named, "The date in its name")
    if name.named is None:
        return bool(days[-1] == name.days[0])
    return pd.Period(np.datetime64(int(days[-1]), "D"), name.named) == pd.Period(named)


def _later(named: str, days: int) -> str:
    time = read_time(named, "The date in its name", round_up=True)
    return replace(time, micros=time.micros + days * DAY).text()
