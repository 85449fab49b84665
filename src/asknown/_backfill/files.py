"""The files of a plan's entry that are new or have changed."""

import hashlib
from collections.abc import Set
from pathlib import Path

from asknown._backfill.ledger import News, digest
from asknown._backfill.plan import Entry
from asknown._model.spec import column_names
from asknown.sources._files import Files, find_files
from asknown.sources._lake import open_table


def new_files(entry: Entry, folder: Path, held: Set[str], *, together: bool) -> News:
    """With `together`, one file that is new has them all read."""
    found = [find_files(folder / Path(pattern).expanduser()) for pattern in column_names(entry.path)]
    # A file counts as read only under the same instructions. Other files' release dates are no part.
    mapped = entry.released_at if isinstance(entry.released_at, dict) else {}
    rules = entry.rules("path", *(["released_at"] if mapped else []))
    marks = {
        path: digest(
            rules,
            path.resolve(),
            _content(path),
            *(time for name, time in mapped.items() if Path(name).name == path.name),
        )
        for files in found
        for path in files.paths
    }
    parts = (Files(files.root, [path for path in files.paths if marks[path] not in held]) for files in found)
    unread = [files for files in parts if files.paths]
    return News(entry.source(found if together else unread) if unread else None, list(marks.values()))


def _content(path: Path) -> str:
    if path.is_dir():
        table = open_table(str(path))
        return f"{table.metadata().id} {table.version()}"
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
