"""The releases that no row need carry: snapshots of the whole dataset, and empty releases.

A manifest lists the newest of them. Older ones move to a file, since otherwise every manifest would repeat
them all, and the log would grow with the square of their number.
"""

from collections.abc import Collection
from typing import NamedTuple

import pyarrow as pa

from asknown._model.manifest import Manifest
from asknown._storage import parquet
from asknown._storage.columns import integers
from asknown._storage.folder import Folder
from asknown._storage.keys import KeyRange
from asknown._storage.layout import FileLayout
from asknown._storage.snapshots import ALWAYS, NEVER, DatasetSnapshot, bounds
from asknown._storage.sorted_files import SortedFiles

_MOST_LISTED = 32


class ReleaseLog(NamedTuple):
    snapshots: frozenset[DatasetSnapshot]
    empty: frozenset[int]

    @classmethod
    def read(cls, manifest: Manifest, files: SortedFiles) -> ReleaseLog:
        """Combines those that the manifest lists with those in its `release_files`."""
        snapshots, empty = set(manifest.snapshots), set(manifest.empty_releases)
        if files.entries:
            columns = (integers(column).tolist() for column in files.read(KeyRange()).columns)
            for release, first, last in zip(*columns, strict=True):
                if first > last:
                    empty.add(release)
                else:
                    snapshots.add((release, None, None) if first == ALWAYS else (release, first, last))
        return cls(frozenset(snapshots), frozenset(empty))

    def times(self) -> list[int]:
        return [*self.empty, *(snapshot[0] for snapshot in self.snapshots)]


def extended(
    manifest: Manifest, folder: Folder, snapshots: Collection[DatasetSnapshot], empty: Collection[int]
) -> Manifest:
    """Adds releases that the manifest lacks. If its lists are long, they first move to a new file."""
    if not (snapshots or empty):
        return manifest
    if len(manifest.snapshots) + len(manifest.empty_releases) > _MOST_LISTED:
        manifest = _filed(manifest, folder)
    return manifest.model_copy(
        update={
            "snapshots": tuple(sorted({*manifest.snapshots, *snapshots}, key=bounds)),
            "empty_releases": tuple(sorted({*manifest.empty_releases, *empty})),
        }
    )


def _filed(manifest: Manifest, folder: Folder) -> Manifest:
    """An empty release is filed as a snapshot that covers no period."""
    layout = FileLayout.of_releases(manifest)
    rows = [*map(bounds, manifest.snapshots), *((time, NEVER, ALWAYS) for time in manifest.empty_releases)]
    table = pa.table(list(map(list, zip(*sorted(rows), strict=True))), schema=pa.schema(layout.types))
    files = (*manifest.release_files, parquet.write(folder, layout, [table]))
    return manifest.model_copy(update={"release_files": files, "snapshots": (), "empty_releases": ()})
