"""One version of one dataset. It pickles as its manifest, never as a handle."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from asknown._model.manifest import Manifest, Pin
from asknown._model.spec import Spec
from asknown._storage.arrays import starts
from asknown._storage.budget import in_order
from asknown._storage.cache import Cache
from asknown._storage.columns import integers
from asknown._storage.folder import Folder
from asknown._storage.keys import KeyRange
from asknown._storage.layout import FileLayout
from asknown._storage.release_log import ReleaseLog
from asknown._storage.snapshots import Snapshots
from asknown._storage.sorted_files import SortedFiles
from asknown._time.times import Array

_SCAN_ROWS = 2**20


@dataclass(frozen=True, eq=False)
class Dataset:
    folder: Folder
    manifest: Manifest
    cache: Cache

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def spec(self) -> Spec:
        return self.manifest.spec

    @property
    def identity(self) -> tuple[object, ...]:
        return self.manifest.id, self.manifest.version

    @property
    def whole(self) -> Dataset:
        """The dataset with all its columns, even where this one shows only some."""
        return self

    @property
    def origins(self) -> tuple[Dataset, ...]:
        """The dataset itself or, if a query made it from others, the stored ones whose releases it has."""
        return (self,)

    @property
    def pin(self) -> Pin:
        return Pin(id=self.manifest.id, version=self.manifest.version)

    @cached_property
    def release_range(self) -> tuple[int, int] | None:
        return self.manifest.release_range()

    @cached_property
    def files(self) -> SortedFiles:
        """The files that hold the dataset's rows."""
        return SortedFiles(self.folder, self.manifest.files, FileLayout.of_rows(self.manifest), self.cache)

    @cached_property
    def mentions(self) -> SortedFiles:
        """The files that say which entities each `snapshot="entity"` release covered."""
        return SortedFiles(
            self.folder, self.manifest.mentions, FileLayout.of_mentions(self.manifest), self.cache
        )

    @cached_property
    def release_files(self) -> SortedFiles:
        return SortedFiles(
            self.folder, self.manifest.release_files, FileLayout.of_releases(self.manifest), self.cache
        )

    @cached_property
    def digests(self) -> SortedFiles:
        return SortedFiles(
            self.folder, self.manifest.digests, FileLayout.of_digests(self.manifest), self.cache
        )

    @cached_property
    def file_sets(self) -> dict[str, SortedFiles]:
        """All its files, under the manifest's fields that list them."""
        return {
            "files": self.files,
            "mentions": self.mentions,
            "release_files": self.release_files,
            "digests": self.digests,
        }

    @cached_property
    def release_log(self) -> ReleaseLog:
        return ReleaseLog.read(self.manifest, self.release_files)

    @cached_property
    def releases(self) -> Array:
        """Every time at which anything was stated, in order. Finding them reads a column of every file."""
        found = [np.array(self.release_log.times(), np.int64)]
        for files in (self.files, self.mentions):
            found += in_order(partial(_releases_in, files), files.ranges(_SCAN_ROWS))
        times = np.sort(np.concatenate(found))
        return times[starts([times], len(times))]

    def snapshots(self, span: KeyRange, entities: pa.Table) -> Snapshots:
        """Gives the snapshots that bear on these entities, which are sorted and lie in `span`."""
        mentions = self.mentions.read(span) if self.manifest.mentions else None
        return Snapshots(self.release_log.snapshots, mentions, entities)


def _releases_in(files: SortedFiles, span: KeyRange) -> Array:
    parts = files.parts(span, [*files.layout.keys, "released_at"])
    return np.concatenate(
        [np.empty(0, np.int64), *(integers(part["released_at"].unique()) for part in parts)]
    )
