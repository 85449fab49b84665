"""US recessions as they were known, from the announcements of the NBER's dating committee."""

import datetime as dt

import numpy as np
import pandas as pd
import pyarrow as pa

from asknown._model.batch import Batch, Request, Source
from asknown.errors import InputError

CHECKED_THROUGH = "2026-03"

_FIRST_MONTH = np.datetime64("1854-12")
_MONTH = np.timedelta64(1, "M")
_ARCHIVE_OPENS = np.datetime64("1980-01-01")
_EARLY_TURNS = """
    1854-12 1857-06 1858-12 1860-10 1861-06 1865-04 1867-12 1869-06 1870-12 1873-10 1879-03 1882-03
    1885-05 1887-03 1888-04 1890-07 1891-05 1893-01 1894-06 1895-12 1897-06 1899-06 1900-12 1902-09
    1904-08 1907-05 1908-06 1910-01 1912-01 1913-01 1914-12 1918-08 1919-03 1920-01 1921-07 1923-05
    1924-07 1926-10 1927-11 1929-08 1933-03 1937-05 1938-06 1945-02 1945-10 1948-11 1949-10 1953-07
    1954-05 1957-08 1958-04 1960-04 1961-02 1969-12 1970-11 1973-11 1975-03
"""
# Troughs and peaks alternate, each with the day on which it was announced.
_TURNS = dict.fromkeys(_EARLY_TURNS.split(), "1980-01-01") | {
    "1980-01": "1980-06-03",
    "1980-07": "1981-07-08",
    "1981-07": "1982-01-06",
    "1982-11": "1983-07-08",
    "1990-07": "1991-04-25",
    "1991-03": "1992-12-22",
    "2001-03": "2001-11-26",
    "2001-11": "2003-07-17",
    "2007-12": "2008-12-01",
    "2009-06": "2010-09-20",
    "2020-02": "2020-06-08",
    "2020-04": "2021-07-19",
}
_ASSUMPTION = (
    "Each month is taken as released on the first day of the next, in the state that the NBER had last "
    "announced, and as revised on the day of each announcement. Months before 1980 open on 1980-01-01."
)


def nber(through: str | dt.date | pd.Period | None = None) -> Source:
    """Gives US recessions as they were known on each day, from the NBER's announcements.

    The value is 1 from the month after a peak through the month of the trough, and otherwise 0.

    Args:
        through: The last month. The default is the last one for which the chronology was checked. A later one
            is your word that no turning point has been announced since.

    Examples:
        >>> import asknown as ak
        >>> store = ak.Store("example.store")
        >>> _ = store.ingest("recession", ak.sources.nber())
        >>> for day in ("2008-11-30", "2008-12-01"):
        ...     print(day, store.as_of(day).read("recession", start="2008-01", end="2008-01")["value"].item())
        2008-11-30 0
        2008-12-01 1
    """
    months = np.arange(
        _FIRST_MONTH, _last_month(CHECKED_THROUGH if through is None else through) + _MONTH, _MONTH
    )
    turns = np.array(list(_TURNS), "M8[M]")
    announced = np.array(list(_TURNS.values()), "M8[D]")
    opened = np.maximum((months + _MONTH).astype("M8[D]"), _ARCHIVE_OPENS)

    def state(days: np.ndarray) -> np.ndarray:
        passed = (turns < months[:, None]) & (announced <= days[..., None])
        return 1 - passed.sum(axis=1) % 2

    parts = [(months, opened, state(opened))]
    for day in np.unique(announced):
        now = state(day)
        revised = (opened < day) & (now != state(day - np.timedelta64(1, "D")))
        parts.append((months[revised], np.full(revised.sum(), day), now[revised]))
    observed_at, released_at, value = map(np.concatenate, zip(*parts, strict=True))

    def read(request: Request) -> list[Batch]:
        table = pa.table(
            {
                "observed_at": observed_at.astype("M8[D]"),
                "released_at": released_at,
                request.rename.get("value", "value"): value,
            }
        )
        defaults = {"frequency": "M", "dated_by": "day", "timezone": "America/New_York"}
        return [Batch(table, "the NBER chronology", defaults=defaults, assumptions=(_ASSUMPTION,))]

    return Source(read)


def _last_month(through: str | dt.date | pd.Period) -> np.datetime64:
    try:
        month = np.datetime64(str(pd.Period(str(through)).asfreq("M", how="end")), "M")
    except ValueError, AttributeError:
        month = None
    if month is None or not _FIRST_MONTH <= month <= np.datetime64("2200-12"):
        raise InputError(
            f'through={through!r} is not a month from 1854-12 to 2200-12. Write it as "2020-12".'
        )
    return month
