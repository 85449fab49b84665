"""The rows of a Delta table. Its folder also holds files that it has given up, so only its log can say which."""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from asknown._extras import require
from asknown.errors import AsknownError, InputError
from asknown.sources._frames import MaySplit
from asknown.sources._sheet import Sheet
from asknown.sources._streams import arrow_tables, read_stream

LOG = "_delta_log"


class Unreadable(InputError):
    """deltalake could not open a table, or find its files."""


def whole_tables(files: Collection[Path], named: Collection[Path]) -> list[Path]:
    """The files in order, with a Delta table's folder in place of its own. `named` is what the user's path matched."""
    tables = {folder: _enclosing_table(folder) for folder in {file.parent for file in files}}
    found, named = set(), set(named)
    for file in files:
        if (table := tables[file.parent]) and not named.isdisjoint([table, *table.parents]):
            found.add(table)
        elif table and file.suffix == ".parquet":
            raise InputError(
                f"{file} belongs to a Delta table, which may have deleted its rows. "
                f"Give the table's own folder, {table}."
            )
        else:
            found.add(file)
    return sorted(found)


def _enclosing_table(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if os.path.isdir(each / LOG)), None)


def open_table(place: str, storage_options: Mapping[str, str] | None = None) -> Any:
    with reporting(place):
        return require("deltalake", extra="delta").DeltaTable(place, storage_options=storage_options)


def read_table(table: Any, blank: Sheet, may_split: MaySplit) -> Iterator[Sheet]:
    with reporting(blank.origin):
        stream = pa.RecordBatchReader.from_stream(table.scan())
        yield from read_stream(arrow_tables(stream), blank, may_split)


def current_rows(folder: Path, blank: Sheet, may_split: MaySplit) -> Iterator[Sheet]:
    return read_table(open_table(os.fspath(folder)), blank, may_split)


@contextmanager
def reporting(origin: str) -> Iterator[None]:
    """The errors of deltalake have no common root."""
    try:
        yield
    except AsknownError:
        raise
    except Exception as error:
        raise Unreadable(f"Cannot read {origin}: {' '.join(str(error).split()).rstrip('.')}.") from error
