"""The rows of a query that a dataset lacks.

Asking for the rows after the newest one stored would miss a row whose transaction commits late. So the database
sums a hash of the rows of each day, and a day is fetched whenever its checksum differs from that of the last run.
The checksums are taken first. A row that commits during the fetch therefore has its day fetched again next time.
"""

import datetime as dt
import hashlib
import re
from collections.abc import Callable, Set
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from asknown._backfill.ledger import News, digest
from asknown._backfill.plan import Entry
from asknown._model.batch import Request
from asknown.sources import _long, _scd2, sql
from asknown.sources._databases import Address, embeddable, fetch, reporting
from asknown.sources._recognise import recognise
from asknown.sources._sheet import Sheet

_HASHES: dict[str, Callable[[list[str]], str]] = {
    "postgresql": lambda columns: f"hashtextextended(CAST(ROW({', '.join(columns)}) AS text), 0)",
    "duckdb": lambda columns: f"hash({', '.join(columns)})",
    "sqlite": lambda columns: "hash_text(" + " || ',' || ".join(f"quote({c})" for c in columns) + ")",
}


class _Grouping(NamedTuple):
    clock: str | None
    """The column whose days the rows are grouped by. With none, all rows are one group."""
    hashed: list[str]
    of_ends: bool = False

    @property
    def day(self) -> str:
        """As SQL that all three databases take, whether the column holds dates, timestamps or text."""
        cell = "NULL" if self.clock is None else _identifier(self.clock)
        return f"coalesce(substr(CAST({cell} AS text), 1, 10), '')"


def new_rows(entry: Entry, folder: Path, held: Set[str]) -> News:
    assert entry.sql and entry.query
    address, rules = Address.of(entry.sql, folder), entry.rules()
    rows = f"FROM ({embeddable(entry.query)}) AS source"
    request = Request(
        None if entry.keys is None else tuple(entry.keys),
        entry.rename or {},
        dated=entry.released_at is not None,
    )
    blank = Sheet(request, {}, f"the query on {address.place}")
    marks, conditions = list[str](), list[str]()
    with reporting(blank), closing(address.connect()) as connection:
        if address.system == "sqlite":
            connection.create_function("hash_text", 1, _hash_text, deterministic=True)

        def ask(query: str) -> pa.Table:
            return pa.concat_tables(fetch(connection, query, blank), promote_options="permissive")

        for grouping in _groupings(entry, replace(blank, table=ask(f"SELECT * {rows} LIMIT 0"))):
            hashes = _HASHES[address.system]([_identifier(column) for column in grouping.hashed])
            sums = f"count(*) AS size, CAST(sum({hashes}) AS text) AS checksum"
            days = {
                group["day"]: digest(rules, address.place, grouping, group)
                for group in ask(f'SELECT {grouping.day} AS "day", {sums} {rows} GROUP BY 1').to_pylist()
                if not (grouping.of_ends and _is_open(group["day"]))
            }
            marks += days.values()
            if changed := [_literal(day) for day, mark in days.items() if mark not in held]:
                conditions.append(f"{grouping.day} IN ({', '.join(changed)})")
    if not conditions:
        return News(None)
    query = f"SELECT * {rows} WHERE {' OR '.join(conditions)}" if held else entry.query
    return News(entry.source(sql(address, query)), marks)


def _groupings(entry: Entry, header: Sheet) -> list[_Grouping]:
    """Groups that can be ingested without the other rows. A release is never split, as it may be a snapshot."""
    columns = [c for c in header.columns if {c, header.our_name(c)}.isdisjoint(entry.drop or ())]
    header = replace(header, table=header.table.select(columns))
    layout = recognise(header) if entry.reader == "file" else None
    if (entry.reader == "scd2" or layout is _scd2.read) and not entry.snapshot:
        roles = _scd2.Columns.of(header, entry.options.get("valid_from"), entry.options.get("valid_to"))
        # A row that is closed counts for the day of its end, and leaves that of its start as it was.
        lasting = [column for column in columns if column not in (roles.end, *roles.left_out)]
        return [_Grouping(roles.start, lasting), _Grouping(roles.end, [*lasting, roles.end], of_ends=True)]
    if entry.reader == "table" or layout is _long.read:
        return [
            _Grouping(_long.period_column(header) if entry.delay else header.find("released_at"), columns)
        ]
    return [_Grouping(None, columns)]


def _is_open(day: str) -> bool:
    """An end is news only once it has come, and tomorrow has begun somewhere."""
    tomorrow = dt.datetime.now(dt.UTC).date() + dt.timedelta(days=1)
    return day in ("", "infinity") or bool(re.match(r"\d{4}-", day) and day > tomorrow.isoformat())


def _hash_text(text: str) -> int:
    """SQLite has no hash of its own. This one is short enough that its sums do not overflow."""
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=4).digest())


def _identifier(name: str) -> str:
    return 'source."' + name.replace('"', '""') + '"'


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
