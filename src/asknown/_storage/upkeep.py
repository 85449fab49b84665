"""Commits that add no release: compacting, restoring, dropping, and tags."""

from datetime import UTC, datetime

from asknown._model.manifest import Manifest, Pin, Tag
from asknown._storage.budget import Budget
from asknown._storage.commit import commit, merged
from asknown._storage.dataset import Dataset
from asknown._storage.folder import Folder
from asknown._storage.log import Log
from asknown._storage.verify import require_whole
from asknown.errors import InputError, StoreError

_BOOKKEEPING = {"format", "version", "committed_at", "operation", "kept_from", "spared", "sha256"}


def compact(log: Log, name: str, budget: Budget) -> None:
    def change(current: Manifest | None, folder: Folder) -> Manifest | None:
        if current is None:
            return None
        whole = merged(Dataset(folder, current, log.cache), budget, fully=True)
        return None if whole == current else whole.model_copy(update={"operation": "compact"})

    commit(log, name, change)


def restore(log: Log, name: str, version: int) -> int:
    def change(current: Manifest | None, folder: Folder) -> Manifest | None:
        assert current is not None
        if not 1 <= version <= current.version:
            raise InputError(f"{name!r} has versions 1 to {current.version}, not {version}. See the log.")
        if not current.keeps(version):
            raise InputError(
                f"Version {version} of {name!r} was given up by vacuum(older_than=). "
                f"Restore a tagged version, or one from {current.kept_from} on."
            )
        wanted = log.read(name, version)
        if wanted.dropped:
            raise InputError(f"In version {version}, {name!r} is dropped. Restore one from before the drop.")
        if wanted.model_dump(exclude=_BOOKKEEPING) == current.model_dump(exclude=_BOOKKEEPING):
            return None
        require_whole(folder, wanted.data_files)
        return wanted.model_copy(update={"operation": "restore"})

    restored = commit(log, name, change)
    assert restored is not None
    return restored.version


def drop(log: Log, name: str) -> None:
    def change(current: Manifest | None, folder: Folder) -> Manifest | None:
        if current is None or current.dropped:
            return None
        emptied = dict.fromkeys(
            ("files", "mentions", "snapshots", "empty_releases", "release_files", "digests"), ()
        )
        return current.model_copy(update={"operation": "drop", "dropped": True, **emptied})

    commit(log, name, change)


def tag(log: Log, name: str, pins: dict[str, Pin]) -> None:
    for dataset in pins:  # a tag must not outlast a version whose writer died before syncing it
        log.sync(dataset)
    if not log.publish_tag(Tag(name=name, created_at=datetime.now(UTC), datasets=pins)):
        if log.tag(name).datasets == pins:
            return
        raise InputError(f"The tag {name!r} already names another state, and never moves. Use a new name.")
    # A vacuum commits, then reads the tags; a tag is published, then reads the log. One sees the other.
    for dataset, pin in pins.items():
        if (current := log.current(dataset.lower())) and not current.keeps(pin.version):
            log.withdraw_tag(name)
            raise StoreError(
                f"A vacuum gave up version {pin.version} of {dataset!r} while it was being tagged. Tag again."
            )
