"""Connections to databases, and a query's rows as Arrow tables."""

import os
import re
import secrets
import sqlite3
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from uuid import UUID

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
lazy import duckdb

from asknown._extras import require
from asknown.errors import AsknownError, InputError
from asknown.sources._frames import read_frame
from asknown.sources._sheet import Cells, Sheet
from asknown.sources._streams import arrow_tables

System = Literal["postgresql", "sqlite", "duckdb"]

_PASSWORD = re.compile(r"(?is)://[^/@]*:.*@|[?&;\s]\w*(password|pwd)\s*=")
_FETCHED_ROWS = 50_000
_FLOAT_DIGITS = 15


@dataclass(frozen=True)
class Address:
    """A database that a URL names. It holds no password, so it may be shown."""

    system: System
    place: str

    @classmethod
    def of(cls, url: str, folder: Path = Path()) -> Address:
        """A file's path starts from `folder`."""
        if holds_password(url):
            raise InputError(
                "The connection's URL holds a password, which could end up in a log. "
                "Take it out, and set the environment variable PGPASSWORD to it."
            )
        scheme, _, rest = url.partition("://")
        if scheme in ("postgresql", "postgres"):
            return cls("postgresql", url)
        for system in ("sqlite", "duckdb"):
            if scheme == system and rest.startswith("/"):
                return cls(system, os.fspath(folder / Path(rest[1:]).expanduser()))
        raise InputError(
            "A connection is a URL such as postgresql://user@host/database, sqlite:///file.db or "
            "duckdb:///file.duckdb. For any other database, pass ak.sources.sql an open ADBC or DB-API connection."
        )

    def connect(self) -> Any:
        """A file is opened read-only, so that a mistyped path does not create one."""
        if self.system == "postgresql":
            return require("adbc_driver_postgresql.dbapi", extra="postgres").connect(self.place)
        if self.system == "sqlite":
            return sqlite3.connect(f"{Path(self.place).absolute().as_uri()}?mode=ro", uri=True)

        return duckdb.connect(self.place, read_only=True, config={"autoinstall_known_extensions": False})


def embeddable(query: str) -> str:
    """The query as it may stand in brackets, even if it ends in a semicolon or a comment."""
    return query.rstrip("; \t\r\n") + "\n"


def holds_password(url: str) -> bool:
    return bool(_PASSWORD.search(url))


@contextmanager
def reporting(blank: Sheet) -> Iterator[None]:
    """The drivers' errors have no common root."""
    try:
        yield
    except AsknownError:
        raise
    except Exception as error:
        reason = " ".join(str(error).split()).rstrip(".")
        raise blank.refuse(f"{reason}. Nothing was written. Check the connection and the query.") from error


def fetch(connection: Any, query: str, blank: Sheet) -> Generator[pa.Table]:
    """At least one table, and never the whole result at once."""
    driver = type(connection).__module__.lstrip("_")
    if driver.startswith("duckdb"):  # its cursor is a new connection, which lacks the temporary tables
        yield from map(_with_plain_types, arrow_tables(connection.sql(query).to_arrow_reader()))
        return
    # Only a cursor with a name leaves psycopg's rows on the server until they are fetched.
    named = {"name": f"asknown_{secrets.token_hex(4)}", "withhold": True} if "psycopg" in driver else {}
    with closing(connection.cursor(**named)) as cursor:
        cursor.execute(query)
        if hasattr(cursor, "fetch_record_batch"):
            yield from map(_with_plain_types, arrow_tables(cursor.fetch_record_batch()))
            return
        while True:
            rows = cursor.fetchmany(_FETCHED_ROWS)
            yield _from_rows(rows, [column[0] for column in cursor.description], blank)
            if not rows:
                return


def _from_rows(rows: list[Any], names: list[str], blank: Sheet) -> pa.Table:
    rows = [tuple(row.values()) for row in rows] if rows and isinstance(rows[0], dict) else rows
    frame = pd.DataFrame(rows, columns=names, dtype=object)
    return _with_plain_types(read_frame(frame, blank).table)


def _with_plain_types(table: pa.Table) -> pa.Table:
    """Drivers hand over UUIDs as bytes, and PostgreSQL's `numeric` as text."""
    for index, field in enumerate(table.schema):
        if (field.metadata or {}).get(b"POSTGRESQL:type") == b"money":
            raise InputError(
                f"Column {field.name!r} is PostgreSQL's money, which arrives without its decimal point. "
                f"Select {field.name}::numeric in its place."
            )
        cells = table[index]
        if isinstance(field.type, pa.BaseExtensionType):
            cells = pa.chunked_array([chunk.storage for chunk in cells.chunks], field.type.storage_type)
        kind = getattr(field.type, "type_name", None) or getattr(field.type, "extension_name", None)
        if kind in ("uuid", "arrow.uuid"):
            cells = pa.array([cell and str(UUID(bytes=cell)) for cell in cells.to_pylist()], pa.string())
        elif kind == "numeric":
            cells = _numbers(cells)
        if cells.type != field.type:
            table = table.set_column(index, field.name, cells)
    return table


def _numbers(texts: Cells) -> Cells:
    """Those with more digits than a float holds go on as decimals, for `ingest` to judge."""
    is_long = (pc.max(pc.binary_length(texts)).as_py() or 0) > _FLOAT_DIGITS
    for kind in (pa.int64(), *[pa.decimal256(76, 38)] * is_long):
        with suppress(pa.ArrowInvalid):
            return texts.cast(kind)
    return texts.cast(pa.float64())
