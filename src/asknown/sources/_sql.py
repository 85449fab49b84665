"""The rows of a query, in any layout that `ingest` recognises."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any, Unpack

from asknown._model.batch import Source
from asknown.errors import InputError
from asknown.sources._databases import Address, embeddable, fetch, reporting
from asknown.sources._frames import MaySplit
from asknown.sources._options import Options
from asknown.sources._recognise import file
from asknown.sources._sheet import Sheet
from asknown.sources._streams import read_stream


def sql(connection: Any, query: str, **options: Unpack[Options]) -> Source:
    """The rows of a query, fetched a part at a time. Another reader, such as `scd2`, can take it as its source.

    Args:
        connection: `postgresql://user@host/database` (with the password in PGPASSWORD), `sqlite:///file.db`,
            `duckdb:///file.duckdb`, or an open ADBC or DB-API connection, which is left open.
        query: One SELECT statement.
        options: How cells are spelt, as for `ak.sources.file`.

    Examples:
        >>> import duckdb
        >>> import asknown as ak
        >>> query = "SELECT 'a' AS shop, '2024-01' AS period, DATE '2024-02-05' AS released_at, 10 AS sales"
        >>> store = ak.Store("example.store")
        >>> with duckdb.connect() as connection:
        ...     print(store.ingest("sales", ak.sources.sql(connection, query), keys=["shop"]))
        sales: 1 new, 0 revised, 0 withdrawn, 0 unchanged (version 1)
    """
    if not isinstance(query, str) or not query.strip():
        raise InputError("A database needs query=, which is the text of a SELECT statement.")
    if not (hasattr(connection, "cursor") or isinstance(connection, Address)):
        connection = Address.of(connection if isinstance(connection, str) else "")
    return Query(connection, embeddable(query), options)


class Query(Source):
    def __init__(self, connection: Any, text: str, options: Options) -> None:
        super().__init__(file(self, **options).read)
        self._connection, self._text, self._options = connection, text, options

    def open_sheets(self, blank: Sheet, may_split: MaySplit) -> Iterator[Sheet]:
        connection = self._connection
        origin = f"the query on {connection.place}" if isinstance(connection, Address) else "the query"
        blank = replace(blank, origin=origin, options=self._options | blank.options)
        with reporting(blank), ExitStack() as opened:
            if isinstance(connection, Address):
                connection = opened.enter_context(closing(connection.connect()))
            tables = opened.enter_context(closing(fetch(connection, self._text, blank)))
            yield from read_stream(tables, blank, may_split)
