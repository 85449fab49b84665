"""A table's past versions, each a snapshot that is released at its commit."""

import datetime as dt
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from itertools import accumulate, zip_longest

import numpy as np
import pyarrow as pa

from asknown._model.batch import BASIS, IMPLIED, Batch, Request, Source, locate
from asknown._time.parse import read_times
from asknown._time.times import TIMESTAMP, BadTime
from asknown.errors import InputError
from asknown.sources import _scd2
from asknown.sources._batches import concatenated
from asknown.sources._groups import greatest
from asknown.sources._sheet import Sheet

_TICK = dt.timedelta(microseconds=1)
_CLOCK_SKEW = dt.timedelta(minutes=5)


@dataclass(frozen=True)
class Version:
    name: str
    released: dt.datetime
    table: Source | None
    """None where the table did not exist."""
    assumptions: tuple[str, ...] = ()
    fetch: Callable[[], object] = lambda: None
    """Gets ready what `table` will read. It is called on another thread, while the version before is read."""


class History(Source):
    def __init__(self, versions: Callable[[], Sequence[Version]]) -> None:
        """`versions` lists them, oldest first, without reading their tables."""
        super().__init__(lambda request: _read_all(versions, request))
        self.versions = versions


def dated_by_commit(sheet: Sheet) -> Sheet:
    """The ends of contracts or price lists that a version holds were known at its commit, so they are values."""
    if _scd2.recognises(sheet) and not _scd2.is_kept_by_tool(sheet):
        return replace(sheet, request=replace(sheet.request, dated=True))
    return sheet


def in_sequence(times: Iterable[dt.datetime]) -> list[dt.datetime]:
    """Writers' clocks disagree, but no commit can have been made before the one that it follows."""
    return list(accumulate(times, lambda before, time: max(time, before + _TICK)))


def _read_all(listing: Callable[[], Sequence[Version]], request: Request) -> Iterator[Batch]:
    versions = listing()
    with ThreadPoolExecutor(1) as thread:
        for version, following in zip_longest(versions, versions[1:]):
            # If a fetch fails, reading that version tries again, and reports the fault in its turn.
            fetching = [thread.submit(following.fetch)] if following else []
            yield from _read(version, request)
            wait(fetching)


def _read(version: Version, request: Request) -> Iterator[Batch]:
    if version.released > dt.datetime.now(dt.UTC) + _CLOCK_SKEW:
        raise InputError(
            f"{version.name} is dated {version.released.isoformat()}, which lies in the future. "
            "Check this machine's clock, and that of the writer."
        )
    request = replace(request, versioned=True)
    batches = iter(version.table.read(request) if version.table else [Batch(pa.table({}), version.name)])
    for batch in batches:
        if "released_at" in batch.table.column_names:
            batch = _newest(concatenated([batch, *batches]), request)
        released = pa.repeat(pa.scalar(version.released, TIMESTAMP), len(batch.table))
        columns = dict(zip(batch.table.column_names, batch.table.columns, strict=True))
        records = {} if "observed_at" in columns else {"frequency": "records"}
        defaults = {**records, **batch.defaults, "dated_by": "instant", "release_time": None}
        yield replace(
            batch,
            table=pa.table(columns | {"released_at": released}),
            defaults=defaults,
            snapshot="dataset",
            archive=True,
            span=None,
            releases=(version.released,),
            assumptions=version.assumptions,
        )


def _newest(batch: Batch, request: Request) -> Batch:
    """A table with release times of its own is a history. What its commit made known is where that ends."""
    table, place = batch.table, replace(batch, table=pa.table({}))
    try:
        released = read_times(table["released_at"]).micros
    except BadTime as error:
        raise InputError(f"{locate(batch, error.position)}, released_at: {error}") from None
    keys = [key for key in request.keys or batch.defaults.get("keys", ()) if key in table.column_names]
    periods = ["observed_at"] if "observed_at" in table.column_names and request.frequency != "events" else []
    whole = [*keys, *periods] if not batch.snapshot else keys if batch.snapshot == "entity" else []
    kept = released == greatest(released, table.select(whole))
    if BASIS in table.column_names:
        kept &= table[BASIS].to_numpy() != IMPLIED
    rows = np.flatnonzero(kept)
    names = [name for name in table.column_names if name not in ("released_at", BASIS)]
    return replace(
        batch, table=table.select(names).take(rows), locate=lambda row: locate(place, int(rows[row]))
    )
