"""Which columns the user probably meant. A guess goes into a refusal's advice, and is never acted on."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, combinations

import pyarrow as pa

from asknown._storage.columns import is_text, plain
from asknown._time.parse import read_times
from asknown._time.times import BadTime, Times

_SAMPLE_ROWS = 100
_MOST_CANDIDATES = 4
_RELEASE_WORDS = re.compile(
    r"vintage|releas|publish|publication|as_?of|version|issue|realtime_start|report|known|available|"
    r"revdate|revision|filed|snapshot|load|ingest|extract|logged|received|recorded|updated|modified",
    re.IGNORECASE,
)
_PERIOD_WORDS = re.compile(r"year|month|date|period", re.IGNORECASE)
_PERIOD_NAMES = re.compile(r"period|week|month|quarter", re.IGNORECASE)
_ID_WORDS = re.compile(r"(id|key|code|number|no)$", re.IGNORECASE)


def times_in(table: pa.Table, name: str, rows: int | None = None) -> Times | None:
    """The times in a column's first rows, or None if it holds something else."""
    try:
        times = read_times(table[name][:rows].drop_null())
    except BadTime:
        return None
    return times.midnights_as_dates() if len(times) else None


def clocks(table: pa.Table, taken: Collection[str]) -> dict[str, str]:
    """The likely column for each of `observed_at` and `released_at` that the table lacks.

    Only its name makes a column a likely release, since the period's own date in that part would leak.
    """
    timed = [
        name
        for name in table.column_names
        if name not in (*taken, "observed_at", "released_at")
        and (pa.types.is_temporal(table[name].type) or is_text(table[name]) or _PERIOD_WORDS.search(name))
        and times_in(table, name, _SAMPLE_ROWS)
    ]
    releases = [name for name in timed if _RELEASE_WORDS.search(name)]
    periods = [name for name in timed if name not in releases]
    periods.sort(key=lambda name: (not _PERIOD_NAMES.match(name), not pa.types.is_temporal(table[name].type)))
    likely = {"observed_at": periods, "released_at": releases}
    return {ours: names[0] for ours, names in likely.items() if names and ours not in table.column_names}


def identifying(table: pa.Table, known: Sequence[str], candidates: Iterable[str]) -> list[str] | None:
    """Up to two more columns that, with the `known` ones, tell all the rows apart. None if there are none."""
    usable = [
        name
        for name in candidates
        if not table[name].null_count and (is_text(table[name]) or pa.types.is_integer(table[name].type))
    ]
    # An amount may differ by chance, so columns that look like ids are tried first, and then text.
    ids = [name for name in usable if _ID_WORDS.search(name)][:_MOST_CANDIDATES]
    others = sorted((name for name in usable if name not in ids), key=lambda name: not is_text(table[name]))
    tries = chain(zip(ids), combinations(ids, 2), zip(others[:_MOST_CANDIDATES]))
    return next((list(more) for more in tries if are_unique(table, [*known, *more])), None)


def is_label(table: pa.Table, name: str) -> bool:
    """Whether a column seems to name things, and not to measure them."""
    return is_text(table[name]) or bool(_ID_WORDS.search(name))


def are_unique(table: pa.Table, names: Sequence[str]) -> bool:
    """Whether no two rows agree in all of these columns."""
    columns = pa.table({name: plain(table[name]) for name in names})
    return len(columns.group_by(columns.column_names).aggregate([])) == len(table)
