"""One atomic ingest.

The source is checked and sorted once (`staging`). It is then compared with the stored rows, a range of entities
at a time (`changes` and `reconcile`), and the rows that a reader needs are written and committed.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pyarrow as pa

from asknown._ingest.changes import Changes
from asknown._ingest.options import IngestOptions
from asknown._ingest.report import IngestReport
from asknown._ingest.staging import Staged
from asknown._model.batch import Request, Source
from asknown._model.manifest import DataFile, Manifest
from asknown._model.spec import column_names
from asknown._progress import counted, progress
from asknown._storage import parquet, release_log
from asknown._storage.budget import Budget
from asknown._storage.cache import Cache
from asknown._storage.columns import integers
from asknown._storage.commit import Change, commit, merged
from asknown._storage.dataset import Dataset
from asknown._storage.folder import Folder
from asknown._storage.keys import KeyRange, key_at
from asknown._storage.log import Log, folded
from asknown._storage.sorted_files import SortedFiles, ranges_of
from asknown._storage.sorting import match
from asknown._time.frequency import frequency_name
from asknown.errors import InputError

# The first part settles a new dataset's frequency, so even a tiny memory limit must not make it too short.
_SMALLEST_PART_BYTES = 8 * 2**20
_DEFINITION = ("id", "spec", "key_types", "columns", "untyped", "sole_column", "default_snapshot")


def ingest(
    log: Log,
    budget: Budget,
    name: str,
    source: Source,
    options: IngestOptions,
    around: Callable[[Change, Manifest | None, Folder], Manifest | None] | None = None,
) -> IngestReport:
    """Commits the source. `around` is given the change, to make it part of a larger one in the same commit."""
    filed = folded(name)
    with progress(f"Loading {name}"), ExitStack() as cleanup:
        attempt = _Attempts(name, source, options, log.cache, budget, cleanup)
        manifest = commit(log, filed, attempt if around is None else partial(around, attempt))
    return IngestReport(name, manifest.version if manifest else 0, attempt.changed, **attempt.facts)


@dataclass
class _Attempts:
    """Drafts the next version from the current one. It is called again if another writer commits first."""

    name: str
    source: Source
    options: IngestOptions
    cache: Cache
    budget: Budget
    cleanup: ExitStack
    staged: Staged | None = None
    facts: dict[str, Any] = field(default_factory=dict)
    """The fields of the report that the comparison gives."""
    changed: bool = False

    def __call__(self, current: Manifest | None, folder: Folder) -> Manifest | None:
        base = None if current is None or current.dropped else current
        if base is not None and base.derivation is not None:
            raise InputError(
                f"{base.name!r} is derived from {list(base.derivation.inputs)}, so only derive writes to it. "
                "Ingest into its inputs, or use another name."
            )
        staged = self._stage(base, folder)
        defined = _definition(staged.manifest)
        before = Dataset(folder, base.model_copy(update=defined) if base else staged.manifest, self.cache)
        if base is not None:
            _refuse_lossy_widening(Dataset(folder, base, self.cache), before.manifest, self.budget)
        changes = Changes(before, staged)
        rows = changes.rows()
        self.changed = False
        if self.options.dry_run:
            for _ in rows:
                pass
            self.facts = changes.facts()
            return None

        stored = before.manifest
        files = _write(before.files, counted(rows, "Storing parts"))
        self.facts = changes.facts()
        mentions = _write(before.mentions, _new_mentions(before, staged.mentions))
        draft = stored.model_copy(
            update={"files": (*stored.files, *files), "mentions": (*stored.mentions, *mentions)}
        )
        known = before.release_log
        draft = release_log.extended(
            draft, folder, staged.dataset_snapshots - known.snapshots, staged.empty_releases - known.empty
        )
        if draft == base:
            return None
        self.changed = True
        assumptions = tuple(dict.fromkeys((*stored.assumptions, *staged.assumptions)))
        draft = draft.model_copy(update={"operation": "ingest", "assumptions": assumptions})
        if base and base.format == 1 and (base.snapshots or base.mentions):
            # Format 1 did not record snapshot=, so such a dataset learns it from its next batch.
            draft = draft.model_copy(update={"default_snapshot": self.options.snapshot or None})
        return merged(Dataset(folder, draft, self.cache), self.budget)

    def _stage(self, base: Manifest | None, folder: Folder) -> Staged:
        """Reads the source. A later attempt reads it again only if the other writer changed the definition."""
        if self.staged is None or _definition(self.staged.base) != _definition(base):
            spec = base.spec.model_dump() if base else self.options.spec
            keys = spec.get("keys")
            if spec.get("event_id") is not None:
                keys = (*(keys or ()), *column_names(spec["event_id"]))
            types = {**base.key_types, **base.columns} if base and base.files else {}
            types = {name: kind for name, kind in types.items() if base and name not in base.untyped}
            self.staged = Staged(self.name, base, self.options, self.budget, self.cleanup)
            request = Request(
                keys,
                self.options.rename,
                types,
                self.options.values,
                self.options.drop,
                frequency=frequency_name(spec["frequency"]) if "frequency" in spec else None,
                dated=self.options.released_at is not None,
                delayed=self.options.delay is not None,
                snapshot=base.default_snapshot
                if base and self.options.snapshot is None
                else self.options.snapshot,
                stored=partial(self._stored, base, folder),
                part_bytes=max(self.budget.held_bytes // 4, _SMALLEST_PART_BYTES),
            )
            self.staged.load(counted(self.source.read(request), "Reading parts"))
        return self.staged

    def _stored(self, base: Manifest | None, folder: Folder, values: Iterable[str]) -> Iterator[pa.Table]:
        if base is not None:
            files = Dataset(folder, base, self.cache).files
            wanted = [name for name in values if name in base.columns]
            for span in ranges_of(files.extents(wanted), self.budget.range_bytes):
                yield files.read(span, wanted)


def _write(files: SortedFiles, tables: Iterator[pa.Table]) -> list[DataFile]:
    return list(filter(None, [parquet.write(files.folder, files.layout, tables)]))


def _refuse_lossy_widening(dataset: Dataset, widened: Manifest, budget: Budget) -> None:
    """Refuses to turn a column of integers into floats if a stored integer would lose digits by that."""
    for name, kind in dataset.manifest.columns.items():
        if (kind, widened.columns[name]) == ("integer", "float"):
            for span in ranges_of(dataset.files.extents([name]), budget.range_bytes):
                try:
                    dataset.files.read(span, [name])[name].cast(pa.float64())
                except pa.ArrowInvalid as error:
                    raise InputError(
                        f"Column {name!r} of {dataset.name!r} holds integers that would lose digits as floats "
                        f"({error}). Give whole numbers, or put the fractions in a column of their own."
                    ) from None


def _new_mentions(dataset: Dataset, mentions: pa.Table) -> Iterator[pa.Table]:
    """Yields the rows of `mentions` that the dataset does not have yet."""
    if len(mentions):
        releases = integers(mentions["released_at"])
        first, last = releases.min(), releases.max()
        files = dataset.mentions
        near = files.only(
            file for file in files.entries if file.released[0] <= last and file.released[1] >= first
        )
        known = near.read(KeyRange.covering(*(key_at(mentions, files.layout.keys, row) for row in (0, -1))))
        yield mentions.filter(match(mentions.columns, known.columns, len(mentions)) < 0)


def _definition(manifest: Manifest | None) -> dict[str, Any]:
    return {name: getattr(manifest, name) for name in _DEFINITION} if manifest else {}
