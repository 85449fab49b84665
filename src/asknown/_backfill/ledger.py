"""What a dataset already holds of its source, so that a run reads only what is new or changed.

It is only a cache. Without it the whole source is read again, and ingesting a row twice changes nothing.
"""

import hashlib
import json
import math
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

from asknown._model.batch import Batch, Request, Source
from asknown._storage.folder import Folder
from asknown.errors import StoreError


class News(NamedTuple):
    source: Source | None
    """What the dataset lacks, or None if that is nothing."""
    marks: Collection[str] = ()
    """A digest of each part of the whole source, such as a file."""


class Ledger:
    def __init__(self, root: Folder, name: str, version: int | None) -> None:
        """It is blank unless it was written at that version of the dataset, and has not gone stale."""
        self._root, self._path = root, f"backfill/{digest(name.casefold())}.json"
        self.marks: frozenset[str] = frozenset()
        self._stale_at = math.inf
        with suppress(StoreError, ValueError, KeyError, TypeError):
            kept = json.loads(root.read(self._path))
            if kept["version"] == version and time.time_ns() // 1000 < kept["stale_at"]:
                self.marks, self._stale_at = frozenset(kept["marks"]), kept["stale_at"]

    def watching(self, source: Source) -> Source:
        """The same source. The ledger learns from its batches when they must be read again."""

        def read(request: Request) -> Iterator[Batch]:
            for batch in source.read(request):
                self._stale_at = min(self._stale_at, batch.stale_at or math.inf)
                yield batch

        return Source(read)

    def record(self, version: int, marks: Collection[str]) -> None:
        content = json.dumps({"version": version, "stale_at": self._stale_at, "marks": sorted(marks)})
        with suppress(StoreError):
            self._root.remove(self._path)
            self._root.publish(self._path, content.encode())


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
