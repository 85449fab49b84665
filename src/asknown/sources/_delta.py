"""Each version of a Delta table, as a snapshot at its commit."""

import datetime as dt
import os
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Unpack

import pyarrow as pa

from asknown._model.batch import Source
from asknown.errors import InputError
from asknown.sources._frames import MaySplit
from asknown.sources._lake import Unreadable, open_table, read_table, reporting
from asknown.sources._options import Options, checked
from asknown.sources._recognise import file
from asknown.sources._sheet import Sheet
from asknown.sources._versions import History, Version, dated_by_commit, in_sequence

_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_CHANGE_NO_ROW = ("OPTIMIZE", "VACUUM START", "VACUUM END", "SET TBLPROPERTIES", "ADD CONSTRAINT")
_ASSUMPTION = "Each version of the Delta table is taken as released at the time that its commit records."


def delta(
    path: str | os.PathLike[str],
    *,
    first_version: int = 0,
    storage_options: Mapping[str, str] | None = None,
    **options: Unpack[Options],
) -> Source:
    """Each version of a Delta table, as a snapshot at the time of its commit. It needs the `delta` extra.

    Args:
        path: The table's folder or URL.
        first_version: The oldest version to read, where the files of earlier ones have been vacuumed.
        storage_options: For deltalake, where the table is in an object store.
        options: How cells are spelt, as for `ak.sources.file`.

    Examples:
        >>> import pandas as pd
        >>> from deltalake import write_deltalake
        >>> import asknown as ak
        >>> for price in (10, 12):
        ...     write_deltalake("lake", pd.DataFrame({"sku": ["a"], "price": [price]}), mode="overwrite")
        >>> store = ak.Store("example.store")
        >>> print(store.ingest("prices", ak.sources.delta("lake"), keys=["sku"]))
        prices: 1 new, 1 revised, 0 withdrawn, 0 unchanged (version 1)
    """
    checked(options)
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"{path!r:.80} is not a path. Give the folder or the URL of one Delta table.")
    if type(first_version) is not int or first_version < 0:
        raise InputError(f"first_version={first_version!r} is not a version. Give its number, from 0.")
    place = os.path.expanduser(path)

    def versions() -> list[Version]:
        table = open_table(place, storage_options)
        with reporting(place):
            log = [commit for commit in table.history() if commit["version"] >= first_version][::-1]
        if not log:
            raise InputError(f"first_version={first_version} lies past {place}'s newest, {table.version()}.")
        first, last = log[0]["version"], log[-1]["version"]
        lost = (f"One load began at version {first} of the Delta table, and saw none before it.",) * (
            first > 0
        )
        return [
            Version(
                (rows := _Rows(table, place, commit["version"], last)).name,
                released,
                file(rows, **options),
                (_ASSUMPTION, *(lost if commit is log[0] else ())),
            )
            for commit, released in zip(log, in_sequence(_commit_times(log, place)), strict=True)
            if commit is log[0] or commit.get("operation") not in _CHANGE_NO_ROW
        ]

    return History(versions)


def _commit_times(log: list[dict[str, Any]], place: str) -> list[dt.datetime]:
    """The protocol falls back on the times of the log's files, but those are reset when a table is copied."""
    times = {commit["version"]: commit.get("inCommitTimestamp", commit.get("timestamp", 0)) for commit in log}
    if undated := [version for version, time in times.items() if not time]:
        raise InputError(
            f"The log of {place} records no time for version {undated[-1]} ({len(undated):,} such in all), and "
            "its file's own time may be that of a copy. "
            f"Start after it: ak.sources.delta(path, first_version={undated[-1] + 1})."
        )
    return [_EPOCH + dt.timedelta(milliseconds=time) for time in times.values()]


@dataclass(frozen=True)
class _Rows:
    table: Any
    place: str
    version: int
    newest: int

    @property
    def name(self) -> str:
        return f"version {self.version} of {self.place}"

    def open_sheets(self, blank: Sheet, may_split: MaySplit) -> Iterator[Sheet]:
        try:
            with reporting(self.name):
                self.table.load_as_version(self.version)
            yield from map(
                dated_by_commit, read_table(self.table, replace(blank, origin=self.name), may_split)
            )
        except Unreadable as error:
            bad = next(
                (v for v in range(self.newest, self.version, -1) if not self._is_whole(v)), self.version
            )
            if bad == self.newest:
                raise
            raise InputError(
                f"{error} The files of old versions may have been vacuumed, and version {bad} is the newest "
                f"that cannot be read. Start after it: ak.sources.delta(path, first_version={bad + 1})."
            ) from error

    def _is_whole(self, version: int) -> bool:
        with suppress(Unreadable), reporting(self.name):
            self.table.load_as_version(version)
            deque(pa.RecordBatchReader.from_stream(self.table.scan()), maxlen=0)
            return True
        return False
