"""A dataset that a stage makes from stored ones. It has releases of its own, and is read like any other."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from asknown._memo import Memo
from asknown._model.manifest import Manifest, Pin
from asknown._query.stages.clocks import translated
from asknown._storage import parquet
from asknown._storage.budget import Budget
from asknown._storage.dataset import Dataset
from asknown._storage.keys import KeyRange, key_at
from asknown._storage.layout import FileLayout
from asknown._storage.local_folder import LocalFolder
from asknown._storage.parquet import RowGroup
from asknown._storage.snapshots import Snapshots
from asknown._storage.sorted_files import SortedFiles
from asknown._storage.sorting import sort_by
from asknown._time.times import Array

_GROUP_ROWS = 2**13


class Recipe(Protocol):
    """Makes a staged dataset's rows from every stored release. The engine then guards the cutoff as usual."""

    @property
    def origins(self) -> tuple[Dataset, ...]:
        """The datasets whose releases are its own. The first lends it its name and its clock."""

    @property
    def inputs(self) -> Collection[Dataset]:
        """Every dataset that it reads."""

    @property
    def order(self) -> tuple[str, ...]:
        """The columns by which a stable sort puts its pieces in stored order."""

    def pieces(self, layout: FileLayout, columns: Collection[str], budget: Budget) -> Iterator[pa.Table]:
        """Its rows, with at least these value columns."""


@dataclass(frozen=True, eq=False)
class StagedDataset(Dataset):
    """Its rows are made when they are first read."""

    recipe: Recipe
    wanted: Mapping[Dataset, Collection[str] | None]
    """What the query reads of each dataset. Any other column of this one is null."""
    made: Memo = field(default_factory=Memo)

    @classmethod
    def of(
        cls, recipe: Recipe, name: str, wanted: Mapping[Dataset, Collection[str] | None], **unlike: Any
    ) -> StagedDataset:
        """`name` tells it from any other of the same inputs, and `unlike` holds its manifest's own fields."""
        origin = recipe.origins[0]
        like = {
            key: getattr(origin.manifest, key)
            for key, each in Manifest.model_fields.items()
            if each.is_required()
        }
        own: dict[str, Any] = {
            "id": repr((name, [each.identity for each in recipe.inputs])),
            "assumptions": origin.manifest.assumptions,
        }
        return cls(
            origin.folder, Manifest.model_construct(**like | own | unlike), origin.cache, recipe, wanted
        )

    @property
    def origins(self) -> tuple[Dataset, ...]:
        return tuple(stored for each in self.recipe.origins for stored in each.origins)

    @property
    def identity(self) -> tuple[object, ...]:
        return self.manifest.id, self.read_columns

    @property
    def pin(self) -> Pin:
        return self.origins[0].pin

    @cached_property
    def release_range(self) -> tuple[int, int] | None:
        """It may change at a release of any input."""
        edges = [
            self._on_clock(each, each.release_range or ())
            for each in (*self.recipe.origins, *self.recipe.inputs)
        ]
        return (int(edges[0].min()), int(np.concatenate(edges).max())) if len(edges[0]) else None

    @cached_property
    def releases(self) -> Array:
        """Those of its origins. A release of another input does not say that anything is complete."""
        return np.unique(
            np.concatenate([self._on_clock(each, each.releases) for each in self.recipe.origins])
        )

    def snapshots(self, span: KeyRange, entities: pa.Table) -> Snapshots:
        """Each release is a vintage of every entity."""
        return Snapshots([(release, None, None) for release in self.releases.tolist()], None, entities)

    @property
    def files(self) -> SortedFiles:
        files, scratch = self.made.remembered(self.read_columns, self._make)
        if scratch is not None and not os.path.isdir(scratch.path):  # this is a copy, on another machine
            self.made.remember(self.read_columns, self._make())
            return self.files
        return files

    @cached_property
    def layout(self) -> FileLayout:
        return FileLayout.of_rows(self.manifest)

    @property
    def read_names(self) -> list[str]:
        """The columns of the rows that it makes."""
        wanted = {*self.read_columns, "observed_at"}
        return [*self.layout.order, *(name for name in self.layout.values if name in wanted)]

    @property
    def read_columns(self) -> frozenset[str]:
        """The value columns that the query reads."""
        # A scan may work on a copy of the dataset, which must not make the rows again.
        wanted = next(
            (read for each, read in self.wanted.items() if each.manifest.id == self.manifest.id), None
        )
        return frozenset(self.manifest.columns if wanted is None else wanted)

    def _on_clock(self, dataset: Dataset, releases: Any) -> Array:
        return translated(np.array(releases, np.int64), dataset.spec.clock, self.spec.clock).astype(np.int64)

    def _make(self) -> tuple[SortedFiles, _Scratch | None]:
        def size(made: tuple[SortedFiles, _Scratch | None]) -> int:
            return made[0].table.nbytes if isinstance(made[0], _InMemory) else self.cache.limit + 1

        return self.cache.get(("staged", self.identity), self._build, size)

    def _build(self) -> tuple[SortedFiles, _Scratch | None]:
        """Rows that do not fit the budget go to temporary files, each sorted, which are read as one."""
        layout, names, budget = self.layout, self.read_names, Budget.with_cache(self.cache.limit)
        pieces = (
            layout.conform(piece, names) for piece in self.recipe.pieces(layout, self.read_columns, budget)
        )
        tables = self._sorted(chain([layout.empty(names)], pieces), budget.held_bytes // 2)
        first, is_all = next(tables)
        if is_all:
            return _InMemory(self.folder, (), layout, self.cache, first), None
        scratch = _Scratch()
        # A range of entities has rows in every file, so it reads at least one row group of each.
        folder, group_bytes = LocalFolder(scratch.path), max(budget.range_bytes // 32, 2**16)
        files = [parquet.write(folder, layout, [first], group_bytes)]
        del first
        for table, _ in tables:
            files.append(parquet.write(folder, layout, [table], group_bytes))
            del table  # Otherwise it would stay in memory while the next is made.
        pa.default_memory_pool().release_unused()  # NumPy cannot reuse what Arrow's pool keeps.
        return SortedFiles(folder, tuple(filter(None, files)), layout, self.cache), scratch

    def _sorted(self, pieces: Iterator[pa.Table], size: int) -> Iterator[tuple[pa.Table, bool]]:
        """Tables of about this many bytes, and whether each is the last."""
        held: list[pa.Table] = []

        def together() -> pa.Table:
            table = pa.concat_tables(held).combine_chunks()
            held.clear()
            return sort_by(table, self.recipe.order) if self.recipe.order else table

        for piece in pieces:
            if held and sum(table.nbytes for table in held) > size:
                yield together(), False
            held.append(piece)
        yield together(), True


@dataclass(frozen=True, eq=False)
class _InMemory(SortedFiles):
    table: pa.Table

    @cached_property
    def rows(self) -> int:
        return len(self.table)

    def groups(self) -> list[RowGroup]:
        keys, parts = (
            self.layout.keys,
            (self.table[at : at + _GROUP_ROWS] for at in range(0, self.rows, _GROUP_ROWS)),
        )
        return [RowGroup(key_at(part, keys, 0), key_at(part, keys, -1), len(part)) for part in parts]

    def parts(self, entities: KeyRange, names: list[str]) -> list[pa.Table]:
        part = self.table[entities.rows(self.table, self.layout.keys)]
        return [self.layout.conform(part, names)] if len(part) else []


class _Scratch:
    """A temporary folder. Only the process that made it removes it, so its copies may go to workers."""

    def __init__(self) -> None:
        self.path = tempfile.mkdtemp(prefix="asknown-")
        weakref.finalize(self, _remove, self.path, os.getpid())


def _remove(path: str, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(path, ignore_errors=True)
