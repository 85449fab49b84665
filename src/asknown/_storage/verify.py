"""Checks a whole store from its bytes, trusting nothing that was read before."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from asknown._html import ShownAsText
from asknown._model.manifest import DataFile
from asknown._progress import counted
from asknown._storage import parquet
from asknown._storage.arrays import starts
from asknown._storage.columns import integers
from asknown._storage.dataset import Dataset
from asknown._storage.folder import Folder
from asknown._storage.layout import FileLayout
from asknown._storage.log import Log
from asknown._storage.sorting import sort_order
from asknown.errors import StoreError

_CHUNK_BYTES = 2**24


@dataclass
class VerifyReport(ShownAsText):
    """What `verify` checked, and what it found wrong.

    Examples:
        >>> report = store.verify()
        >>> report.ok, report.problems
        (True, [])
    """

    datasets: int = 0
    """How many datasets were checked."""
    versions: int = 0
    """How many versions were checked."""
    files: int = 0
    """How many data files were checked."""
    tags: int = 0
    """How many tags were checked."""
    problems: list[str] = field(default_factory=list)
    """Each names a file, and what is wrong with it."""

    @property
    def ok(self) -> bool:
        """Whether there is no problem. The report itself is true or false in the same way."""
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        checked = f"{self.datasets:,} datasets, {self.versions:,} versions, {self.files:,} files, {self.tags:,} tags"
        return "\n".join([*self.problems, f"{checked}: {'ok' if self.ok else 'DAMAGED'}"])

    @contextmanager
    def _noting(self) -> Iterator[None]:
        try:
            yield
        except StoreError as error:
            if str(error) not in self.problems:
                self.problems.append(str(error))


def verify(log: Log) -> VerifyReport:
    report = VerifyReport()
    tagged: set[tuple[str, int]] = set()
    for name in log.tag_names():
        report.tags += 1
        with report._noting():
            tagged |= _check_tag(log, name)
    names = log.names()
    for name in counted(names, "Verifying", len(names)):
        with report._noting():
            _check_dataset(log, name, tagged, report)
    if not (report.datasets or report.problems):
        raise StoreError(f"{log.root.root} holds no dataset to verify. Check the path.")
    return report


def require_whole(folder: Folder, files: Iterable[DataFile]) -> None:
    for file in files:
        digest = hashlib.sha256()
        for offset in range(0, file.size, _CHUNK_BYTES):
            with parquet.opened(folder, file) as source:
                digest.update(source.read_at(min(_CHUNK_BYTES, file.size - offset), offset))
        if digest.hexdigest() != file.sha256:
            raise parquet.damaged(folder.locate(file.path), "it fails its checksum")


def _check_tag(log: Log, name: str) -> set[tuple[str, int]]:
    pins = log.tag(name).datasets
    for dataset, pin in pins.items():
        if log.read(dataset, pin.version).id != pin.id:
            raise parquet.damaged(
                log.root.locate(f"tags/{name}.json"), f"it names another store's {dataset!r}"
            )
    return {(dataset.lower(), pin.version) for dataset, pin in pins.items()}


def _check_dataset(log: Log, name: str, tagged: set[tuple[str, int]], report: VerifyReport) -> None:
    if (head := log.head(name)) is None:
        return
    report.datasets += 1
    report.versions += head.version
    folder, newest, checked = log.folder(name), None, set()
    for version in range(head.version, 0, -1):
        with report._noting():
            manifest = log.read(name, version)
            newest = newest or manifest
            if not newest.keeps(version) and (name, version) not in tagged:
                continue
            for files in Dataset(folder, manifest, log.cache).file_sets.values():
                for file in (file for file in files.entries if file.path not in checked):
                    checked.add(file.path)
                    with report._noting():
                        require_whole(folder, [file])
                        _check_rows(folder, file, files.layout)
    report.files += len(checked)


def _check_rows(folder: Folder, file: DataFile, layout: FileLayout) -> None:
    footer, names, place = parquet.read_footer(folder, file), list(layout.order), folder.locate(file.path)
    if (rows := footer.metadata.num_rows) != file.rows:
        raise parquet.damaged(place, f"it has {rows:,} rows, not {file.rows:,}")
    last = layout.empty(names)
    for group in counted(range(len(footer.groups)), "Checking row groups", len(footer.groups)):
        table = pa.concat_tables([last, parquet.read_groups(folder, file, footer, [group], layout, names)])
        table = table.combine_chunks()
        columns = {name: integers(table[name]) for name in names}
        if not np.array_equal(sort_order(list(columns.values()), len(table)), np.arange(len(table))):
            raise parquet.damaged(place, "its rows are out of order")
        if not starts(columns.values(), len(table)).all():
            raise parquet.damaged(place, "it states a cell twice in one release")
        for name, edges in (("released_at", file.released), ("observed_at", file.observed)):
            if (
                edges
                and name in columns
                and (columns[name].min() < edges[0] or columns[name].max() > edges[1])
            ):
                raise parquet.damaged(place, f"its {name} lies outside the range in its manifest")
        last = table.take([len(table) - 1])
