"""A series' whole vintage history from the FRED API."""

import datetime as dt
import re
from bisect import bisect_left
from collections.abc import Iterator

import pandas as pd

from asknown._model.batch import Batch, Request, Source
from asknown._time.parse import read_time
from asknown.errors import InputError
from asknown.sources import _alfred
from asknown.sources._fred_client import BASE_URL, Client, FredError
from asknown.sources._fred_common import ALL_TIME
from asknown.sources._json import from_records
from asknown.sources._sheet import Sheet

MAX_VINTAGES = 2000

Row = dict[str, str]
_FIELDS = {"realtime_start", "realtime_end", "date", "value"}


def fred(
    series_id: str,
    *,
    since: str | dt.date | None = None,
    until: str | dt.date | None = None,
    api_key: str | None = None,
    base_url: str = BASE_URL,
    retries: int = 4,
    backoff: float = 1.0,
) -> Source:
    """Fetches the vintages of a series from the FRED API. Nothing is fetched until it is ingested.

    Args:
        series_id: FRED's id, such as `UNRATE`.
        since: The first vintage that is wanted. The one before it is fetched too, so that a withdrawal on
            that day shows.
        until: The last vintage that is wanted.
        api_key: Your key. The default is the environment's `FRED_API_KEY`.
        base_url: The address of the API. The key is sent to it.
        retries: How many more times a failed request is tried.
        backoff: The seconds before the first retry. Each later one waits twice as long.

    Examples:
        >>> import asknown as ak
        >>> unrate = ak.sources.fred("UNRATE", since="2020-05", until="2020-05")

        Loading it needs the network and a key. April 2020 was first published as 14.7:

        >>> store = ak.Store("example.store")
        >>> _ = store.ingest("unrate", unrate)  # doctest: +SKIP
        >>> store.as_of("2020-05-08").read("unrate", start="2020-04")["value"].tolist()  # doctest: +SKIP
        [14.7]
    """
    if not isinstance(series_id, str) or not re.fullmatch(r"[A-Za-z0-9_]{1,60}", series_id):
        raise InputError(f"{series_id!r} is not a FRED series id. Give one id, such as 'UNRATE'.")
    if retries not in range(11) or not 0 <= backoff <= 60:
        raise InputError(
            f"retries={retries!r}, backoff={backoff!r}: give 0 to 10 retries and 0 to 60 seconds."
        )
    first, last = window(since, until)
    if first > last:
        raise InputError(f"since={first} is after until={last}. Swap them.")

    def read(request: Request) -> list[Batch]:
        with Client(base_url, api_key, retries=retries, backoff=backoff) as client:
            edges = _edges(client, series_id, first, last)
            rows = _joined(series_id, _windows(client, series_id, edges))
        envelope = {"realtime_start": edges[0], "realtime_end": edges[-1]}
        sheet = from_records(rows, Sheet(request, {}, f"FRED series {series_id}", envelope=envelope))
        return [_alfred.read(sheet, first_releases=False, whole=True, series=series_id)]

    return Source(read)


def window(since: str | dt.date | None, until: str | dt.date | None) -> tuple[str, str]:
    """The first and the last day asked for. A month or a year counts whole."""
    first, last = ALL_TIME
    if since is not None:
        start = read_time(since, "since=")
        first = str(pd.Period(start.text()[:10], start.named or "D").asfreq("D", "start"))
    return first, last if until is None else read_time(until, "until=").text()[:10]


def _edges(client: Client, series: str, first: str, last: str) -> list[str]:
    """Where a window may start or end. These are FRED's own dates, so our clock does not matter."""
    _, dates = client.rows("series/vintagedates", "vintage_dates", series_id=series, **_parameters(*ALL_TIME))
    vintages = sorted(date for date in dates if date <= last)
    if not vintages:
        opens = f"; its archive starts on {min(dates)}" if dates else ""
        raise FredError(f"FRED has no vintage of {series} by {last}{opens}. Ask for a later date.")
    start = max(bisect_left(vintages, first) - 1, 0)
    edges = vintages[start:] if len(vintages) - start > 1 else vintages[start:] * 2
    # Opening the outer edges adds no vintage, and shows that nothing there was clipped.
    if first <= vintages[0]:
        edges[0] = ALL_TIME[0]
    if last == ALL_TIME[1]:
        edges[-1] = last
    return edges


def _windows(client: Client, series: str, edges: list[str]) -> Iterator[tuple[str, list[Row]]]:
    """Each window's first day and rows. A window starts on the day that the one before it ends."""
    size = MAX_VINTAGES
    while len(edges) > 1:
        size = min(size, len(edges))
        asked = _parameters(edges[0], edges[size - 1])
        try:
            reply, rows = client.rows("series/observations", "observations", series_id=series, **asked)
        except FredError as error:
            if "maximum number of vintage dates" not in str(error) or size == 2:
                raise
            size = max(size // 2, 2)
            continue
        echoed = {name: reply.get(name, date) for name, date in asked.items()}
        if echoed != asked or not all(isinstance(row, dict) and row.keys() >= _FIELDS for row in rows):
            raise FredError(
                f"FRED's reply for {series} is not the window asked for, {asked}. Check base_url."
            )
        yield edges[0], rows
        edges = edges[size - 1 :]


def _joined(series: str, windows: Iterator[tuple[str, list[Row]]]) -> list[Row]:
    """FRED clips rows to the window, so one that crosses an edge comes as two. This makes it one again."""
    _, joined = next(windows)
    for edge, rows in windows:
        crossing = {row["date"]: row for row in joined if row["realtime_end"] == edge}
        continued = {row["date"]: row for row in rows if row["realtime_start"] == edge}
        if _values(crossing) != _values(continued):
            raise FredError(f"FRED's vintage of {series} on {edge} changed while it was fetched. Try again.")
        for date, row in crossing.items():
            row["realtime_end"] = continued[date]["realtime_end"]
        joined += [row for row in rows if row["realtime_start"] != edge]
    return joined


def _values(rows: dict[str, Row]) -> dict[str, str]:
    return {date: row["value"] for date, row in rows.items()}


def _parameters(start: str, end: str) -> dict[str, str]:
    return {"realtime_start": start, "realtime_end": end}
