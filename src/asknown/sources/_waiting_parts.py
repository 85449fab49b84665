"""The parts of a table of ranges, which wait until all are in, since a row's successor may lie in any."""

import pickle
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from typing import IO

import numpy as np
import pyarrow as pa

from asknown.errors import StoreError
from asknown.sources._groups import buckets
from asknown.sources._validity import Part

_SORTED_ROWS = 2**20


class WaitingParts:
    """The first parts wait in memory, and the others in a temporary file that `cleanup` removes."""

    def __init__(self, cleanup: ExitStack) -> None:
        self._cleanup, self._rows = cleanup, 0
        self._parts: list[Part] = []
        self._offsets: dict[int, int] = {}
        """For each part that has been emptied, where its rows lie in the file."""

    def add(self, part: Part) -> None:
        rows = len(part.validity.starts)
        if self._rows > _SORTED_ROWS:
            try:
                self._offsets[len(self._parts)] = self._file.tell()
                pickle.dump((part.batch.table, part.validity), self._file)
                self._file.flush()
            except OSError as error:
                raise StoreError(
                    f"The ranges are too many to hold in memory, and cannot be written to a temporary file "
                    f"({error}). Set TMPDIR to a folder with room."
                ) from error
            none = np.empty(0, np.int64)
            part = replace(part.take(none), batch=replace(part.batch, table=pa.table({})))
        self._parts.append(part)
        self._rows += rows

    def __iter__(self) -> Iterator[Part]:
        for number, part in enumerate(self._parts):
            if number in self._offsets:
                self._file.seek(self._offsets[number])
                table, validity = pickle.load(self._file)
                part = replace(part, batch=replace(part.batch, table=table), validity=validity)
            yield part

    def by_entities(self, keys: Sequence[str]) -> Iterator[list[Part]]:
        """The parts with some of the entities at a time, since sorting takes several times their memory."""
        count = -(-self._rows // _SORTED_ROWS)
        if count < 2 or not keys or any(set(keys) - set(part.batch.table.column_names) for part in self):
            yield list(self)
            return
        found = [buckets(part.batch.table.select(keys), count) for part in self]
        for bucket in range(count):
            yield [part.take(np.flatnonzero(own == bucket)) for part, own in zip(self, found, strict=True)]

    @cached_property
    def _file(self) -> IO[bytes]:
        return self._cleanup.enter_context(tempfile.TemporaryFile(prefix="asknown-"))
