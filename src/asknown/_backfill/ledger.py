"""Which files a dataset already holds, so that a run reads only the new and the changed ones.

It is only a cache. Without it every file is read again, and ingesting a file twice changes nothing.
"""

from __future__ import annotations

import hashlib
import json
from contextlib import suppress
from pathlib import Path

from asknown._backfill.plan import Entry
from asknown._backfill.target import Target
from asknown._drafts import replacing
from asknown.sources._files import Files


class Ledger:
    def __init__(self, store: Target, name: str, entry: Entry, found: list[Files]) -> None:
        self._store, self._name, self._found = store, name, found
        self._path = Path(store.path, "backfill", f"{_digest(name.casefold())}.json")
        # A file counts as read only under the same instructions. Other files' release dates are no part.
        mapped = entry.released_at if isinstance(entry.released_at, dict) else {}
        rules = entry.model_dump_json(exclude={"path", "on_conflict", *(["released_at"] if mapped else [])})
        self._marks = {
            path: _digest(
                rules,
                path.resolve(),
                _content(path),
                *(t for n, t in mapped.items() if Path(n).name == path.name),
            )
            for files in found
            for path in files.paths
        }

    def unread(self) -> list[Files]:
        read = self._read()
        parts = (
            Files(f.root, [path for path in f.paths if self._marks[path] not in read]) for f in self._found
        )
        return [files for files in parts if files.paths]

    def record(self, version: int) -> None:
        with suppress(OSError), replacing(self._path) as draft:
            draft.parent.mkdir(exist_ok=True)
            draft.write_text(json.dumps({"version": version, "files": sorted(self._marks.values())}))

    def _read(self) -> set[str]:
        """Nothing, if anything else has written to the dataset since."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            kept = json.loads(self._path.read_text())
            if self._name in self._store and kept["version"] == self._store.describe(self._name).version:
                return set(kept["files"])
        return set()


def _content(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
