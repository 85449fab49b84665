"""Removes files that no kept version names. Manifests and tags always stay."""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass

from asknown._html import ShownAsText
from asknown._model.manifest import DATA_FILE, Manifest
from asknown._storage.commit import DEADLINE, commit
from asknown._storage.folder import Folder
from asknown._storage.log import Log
from asknown._storage.verify import require_whole
from asknown._time.duration import DAY, SECOND, Duration

# Twice the deadline, for clocks that disagree and for a writer that stalls just before it publishes.
_ABANDONED_AFTER = 2 * DEADLINE
_DRAFT = re.compile(r".+\.json\.[0-9a-f]{16}\.tmp")


@dataclass(frozen=True)
class VacuumReport(ShownAsText):
    """What was removed or, after a dry run, would be.

    Examples:
        >>> print(store.vacuum(dry_run=True))
        Would remove 0 files, 0 bytes.
    """

    files: tuple[str, ...]
    """The files' paths, relative to the store."""
    size: int
    """Their size in bytes."""
    dry_run: bool
    """Whether they were left in place."""

    def __str__(self) -> str:
        return (
            f"{'Would remove' if self.dry_run else 'Removed'} {len(self.files):,} files, {self.size:,} bytes."
        )


def vacuum(log: Log, older_than: Duration | None, dry_run: bool) -> VacuumReport:
    """With `older_than`, first gives up the untagged versions that were replaced that long ago."""
    # A month is counted at its longest, so that no version goes early.
    replaced_before = (
        None
        if older_than is None
        else (time.time() - (older_than.months * 31 * DAY + older_than.micros) / SECOND)
    )
    abandoned_before = time.time() - _ABANDONED_AFTER.total_seconds()
    suspects = [(path, False) for path in _drafts(log, "tags")]
    for name in log.names():
        suspects += [(path, False) for path in _drafts(log, f"datasets/{name}/_log")]
        suspects += _unneeded(log, name, replaced_before, dry_run)
    sizes = {
        path: status.size
        for path, is_given_up in suspects
        if (status := log.root.status(path)) and (is_given_up or status.modified < abandoned_before)
    }
    for path in () if dry_run else sizes:
        log.root.remove(path)
    return VacuumReport(tuple(sorted(sizes)), sum(sizes.values()), dry_run)


def _drafts(log: Log, folder: str) -> list[str]:
    return [f"{folder}/{name}" for name in log.root.names(folder) if _DRAFT.fullmatch(name)]


def _unneeded(
    log: Log, name: str, replaced_before: float | None, dry_run: bool
) -> Iterator[tuple[str, bool]]:
    """Yields each data file that no kept version names, and whether a version that was given up names it."""
    present = [file for file in log.folder(name).names("") if re.fullmatch(DATA_FILE, file)]

    def give_up(current: Manifest | None, folder: Folder) -> Manifest | None:
        if current is None or replaced_before is None:
            return None
        return _giving_up(log, name, current, replaced_before)

    if dry_run:
        current = log.current(name)
        current = give_up(current, log.folder(name)) or current
    else:
        current = commit(log, name, give_up)
    named: set[str] = set()
    kept: set[str] = set()
    if current is not None:
        tagged = _tagged(log, name)  # after the commit, so that a tag made meanwhile is seen
        for version in range(1, max([current.version, *tagged]) + 1):
            paths = log.read(name, version).paths
            named |= paths
            if current.keeps(version) or version in tagged:
                kept |= paths
    elif tagged := _tagged(log, name):
        kept = log.read(name, max(tagged)).paths  # refuses, unless the dataset has only just been made
    return ((f"datasets/{name}/{file}", file in named) for file in present if file not in kept)


def _giving_up(log: Log, name: str, current: Manifest, replaced_before: float) -> Manifest | None:
    """Drafts the commit that gives up old versions, or gives None if that would free no file.

    It is committed before any file is removed, so that a restore cannot pick a version whose files are going.
    """
    kept_from = current.kept_from
    while (
        kept_from < current.version
        and log.read(name, kept_from + 1).committed_at.timestamp() <= replaced_before
    ):
        kept_from += 1
    spared = tuple(sorted(v for v in _tagged(log, name) if v < kept_from and current.keeps(v)))
    draft = current.model_copy(update={"operation": "vacuum", "kept_from": kept_from, "spared": spared})
    leaving = (v for v in range(current.kept_from, kept_from) if v not in spared)
    if all(log.read(name, version).paths <= current.paths for version in leaving):
        return None
    require_whole(log.folder(name), current.data_files)  # else the old versions are the only good copy
    return draft


def _tagged(log: Log, name: str) -> set[int]:
    pins = (pin for tag in log.tag_names() for pin in log.tag(tag).datasets.items())
    return {pin.version for dataset, pin in pins if dataset.lower() == name}
