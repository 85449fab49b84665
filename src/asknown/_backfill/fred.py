"""Brings a dataset up to date with its FRED series."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from asknown import sources
from asknown._backfill.plan import Entry, Fred
from asknown._backfill.target import Target
from asknown._model.batch import BASIS, CARRIED, STATED, Batch, Request, Source
from asknown.errors import ConflictError
from asknown.sources._fred_api import window


def newer_vintages(
    store: Target, name: str, entry: Entry, api: Fred, *, full: bool, until: str | dt.date | None
) -> Source | None:
    """From the newest vintage stored, which is fetched again to see whether FRED still agrees with it."""
    assert entry.fred is not None
    last = store.describe(name).last_release if name in store else None
    since = entry.since if full or last is None else last + dt.timedelta(days=1)
    first_day, last_day = window(since, until)
    if first_day > last_day:
        return None
    fetch = partial(sources.fred, entry.fred, until=until, **api.model_dump())
    series = fetch(since=since)
    if last is None:
        return series

    def read(request: Request) -> Iterator[Batch]:
        for batch in series.read(request):
            opens = pc.min(batch.table["released_at"]).as_py()
            if store.as_of(opens).describe(name).first_release is not None:
                yield _without_what_is_stored(batch, store, name, overwrite=entry.on_conflict == "last")
            else:  # the dataset came from elsewhere, and holds none of FRED's vintages
                yield from [batch] if full else fetch(since=entry.since).read(request)

    return Source(read)


def _without_what_is_stored(batch: Batch, store: Target, name: str, *, overwrite: bool) -> Batch:
    """The window opens with all that was in force on its first day. Only what differs is news."""
    table = batch.table
    is_carried = pc.equal(table[BASIS], CARRIED)
    carried = table.filter(is_carried)
    if not len(carried):
        return batch
    day = carried["released_at"][0].as_py()
    (column,) = set(table.column_names) - {"observed_at", "released_at", BASIS}
    stored = store.as_of(day).read(name)
    if column not in stored.columns:
        return batch  # for ingest to refuse

    upstream = pd.Series(np.asarray(carried[column]), np.asarray(carried["observed_at"]))
    held = pd.Series(stored[column].to_numpy(float, na_value=np.nan), stored["observed_at"].to_numpy("M8[D]"))
    upstream, held = upstream.align(held.dropna())
    differs = (upstream != held) & (upstream.notna() | held.notna())
    if len(changed := held[differs].dropna()) and not overwrite:
        period = changed.index[0]
        now = "no value" if np.isnan(upstream[period]) else upstream[period]
        raise ConflictError(
            f"{batch.origin} has changed after the fact. As of {day} it now has {now} for {period.date()}, "
            f"where {name!r} holds {held[period]} ({len(changed):,} such periods in all). "
            "Nothing was written. "
            'To take FRED\'s word, run once with on_conflict="last" (--on-conflict last); '
            "tags keep the old values."
        )
    news = upstream[differs]
    restated = {
        "observed_at": pa.array(news.index.to_numpy("M8[D]")),
        "released_at": pa.repeat(day, len(news)),
        column: pa.array(news, from_pandas=True),
        BASIS: np.full(len(news), STATED, np.int8),
    }
    parts = [table.filter(pc.invert(is_carried)), pa.table(restated)]
    return replace(batch, table=pa.concat_tables(parts, promote_options="default"), locate=None)
