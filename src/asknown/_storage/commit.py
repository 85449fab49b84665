"""Turns a change into the next version of a dataset, whoever else is writing."""

import random
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from asknown._model.manifest import FORMAT, DataFile, Manifest
from asknown._storage import parquet
from asknown._storage.budget import Budget, in_order
from asknown._storage.dataset import Dataset
from asknown._storage.folder import Folder, Unconfirmed
from asknown._storage.log import Log
from asknown._storage.sorted_files import SortedFiles, forget_footers, ranges_of
from asknown.errors import StoreError

# No writer commits files older than this, so older files that no version names are safe to remove.
DEADLINE = timedelta(hours=12)
_PATIENCE = timedelta(minutes=10)
_MERGE_FROM = 8

Change = Callable[[Manifest | None, Folder], Manifest | None]

_jitter = random.SystemRandom()  # neither uses nor disturbs a caller's seed


def commit(log: Log, name: str, change: Change) -> Manifest | None:
    """Publishes `change(current, folder)` and returns it, or returns the current manifest if that is None.

    `change` writes whatever files it needs in `folder`. It runs again if another writer commits first.
    """
    give_up, losses = None, 0
    while True:
        began, current = time.time(), log.current(name)
        try:
            return _attempt(log, name, current, change, began)
        except _Lost:
            took = time.time() - began
        give_up, losses = give_up or time.time() + _PATIENCE.total_seconds() + 3 * took, losses + 1
        if time.time() > give_up:
            raise StoreError(f"Other writers kept committing to {name!r} first. Nothing changed; try again.")
        time.sleep(_jitter.uniform(0, min(took, 1) * min(losses, 8)))


class _Lost(Exception):
    """Another writer committed first."""


def _attempt(log: Log, name: str, current: Manifest | None, change: Change, began: float) -> Manifest | None:
    created: list[str] = []
    folder, needed = replace(log.folder(name), created=created), set()
    try:
        try:
            draft = change(current, folder)
        except StoreError:
            if current and (newest := log.current(name)) and not newest.keeps(current.version):
                raise _Lost from None  # and a vacuum has removed what this one was reading
            raise
        if draft is None:
            if current is not None:
                log.sync(name)  # the caller will rely on it, and its writer may have died before syncing
            return current
        if time.time() - began > DEADLINE.total_seconds():
            raise StoreError(
                f"Writing {name!r} took over {DEADLINE}, so it was not committed. Split the batch."
            )
        manifest = _succeeding(current, draft)
        needed = manifest.paths  # from here on, unless it is certain that nothing was published
        try:
            if not log.publish(manifest):
                raise _Lost
        except (_Lost, StoreError) as error:
            needed = needed if isinstance(error, Unconfirmed) else set()
            raise
        forget_footers(log.cache, current.paths - needed if current else ())
        return manifest
    finally:
        forget_footers(log.cache, set(created) - needed)
        for path in set(created) - needed:
            folder.discard(path)


def _succeeding(current: Manifest | None, draft: Manifest) -> Manifest:
    version = current.version + 1 if current else 1
    fields = {"format": FORMAT, "version": version, "committed_at": datetime.now(UTC)}
    if current is not None and draft.operation != "vacuum":
        fields |= {"kept_from": current.kept_from, "spared": current.spared}
    return draft.model_copy(update=fields)


def merged(dataset: Dataset, budget: Budget, *, fully: bool = False) -> Manifest:
    """Merges the dataset's newest files if they have become many, or with `fully` all, and gives the manifest."""
    return dataset.manifest.model_copy(
        update={
            field: _merge_from(files, 0 if fully else _first_to_merge(files.entries), budget)
            for field, files in dataset.file_sets.items()
        }
    )


def _first_to_merge(files: Sequence[DataFile]) -> int:
    """Picks the oldest file to merge with all that are newer. Past the last file, it means that none are merged.

    A file is rewritten only into one at least twice its size, so each row is rewritten few times. Tiny files
    are always merged.
    """
    for first in range(len(files) - _MERGE_FROM + 1):
        if files[first].rows <= max(sum(file.rows for file in files[first + 1 :]), 1000):
            return first
    return len(files)


def _merge_from(files: SortedFiles, first: int, budget: Budget) -> tuple[DataFile, ...]:
    newest = files.only(files.entries[first:])
    if len(newest.entries) < 2:
        return tuple(files.entries)
    ranges = ranges_of(newest.extents(), budget.range_bytes)
    file = parquet.write(files.folder, files.layout, in_order(newest.read, ranges))
    assert file is not None
    return (*files.entries[:first], file)
