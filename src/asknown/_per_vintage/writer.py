"""Commits a derived dataset's vintages, each whole, together with the record of what they were derived from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import dropwhile, groupby
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from asknown import sources
from asknown._ingest.ingest import ingest
from asknown._ingest.options import IngestOptions
from asknown._ingest.report import IngestReport
from asknown._model.batch import Batch, Request, Source
from asknown._model.manifest import DataFile, Derivation, Manifest
from asknown._per_vintage.timetable import Timetable
from asknown._storage import parquet
from asknown._storage.budget import Budget
from asknown._storage.columns import integers
from asknown._storage.commit import Change, commit
from asknown._storage.dataset import Dataset
from asknown._storage.folder import Folder
from asknown._storage.layout import DIGEST, FileLayout
from asknown._storage.log import Log
from asknown._storage.sorted_files import SortedFiles
from asknown._training.decisions import shown_times
from asknown.errors import InputError, StoreError


@dataclass
class Writer:
    """Adds the results of the timetable's vintages in order, after the first `done`, which are stored already."""

    log: Log
    name: str
    timetable: Timetable
    derivation: Derivation
    options: IngestOptions
    found: Derivation | None
    """What the stored dataset is expected to say of itself. Anything else is another writer's work."""
    done: int
    waiting: list[pd.DataFrame] = field(default_factory=list)
    reports: list[IngestReport] = field(default_factory=list)

    def flush(self) -> None:
        """Commits the waiting results. If one is refused, those before it are kept, and the error names it."""
        frames, self.waiting = self.waiting, []
        if not self.done and not any(map(len, frames)):
            self.waiting = frames  # A dataset takes its columns from its first rows.
            return
        try:
            self._commit(frames)
        except InputError as error:
            empty = 0 if self.done else len(frames) - len(list(dropwhile(_is_empty, frames)))
            if len(frames) - empty < 2:
                when = self.timetable.clock.text(self.timetable.releases[self.done + max(len(frames) - 1, 0)])
                raise type(error)(f"The result at {when} cannot be stored. {error}") from None
            middle = (empty + len(frames)) // 2
            for half in (frames[:middle], frames[middle:]):
                self.waiting = half
                self.flush()

    def _commit(self, frames: Sequence[pd.DataFrame]) -> None:
        end = self.done + len(frames)
        due = self.timetable.releases[end : end + 1].tolist() or [None]
        record = self.derivation.model_copy(update={"due": due[0]})
        change = partial(self._change, record, end)
        if frames:
            options = self.options if self.done else self._with_keys(next(dropwhile(_is_empty, frames)))
            source = Source(partial(self._batches, frames))
            self.reports.append(ingest(self.log, self.timetable.budget, self.name, source, options, change))
        else:
            commit(self.log, self.name.lower(), partial(change, lambda base, folder: None))
        self.found, self.done = record, end

    def _with_keys(self, first: pd.DataFrame) -> IngestOptions:
        """By default the keys are those of the inputs that the result still has."""
        keys = dict.fromkeys(key for each in self.timetable.inputs for key in each.spec.keys if key in first)
        return replace(self.options, spec={"keys": tuple(keys), **self.options.spec})

    def _change(
        self, record: Derivation, end: int, add: Change, current: Manifest | None, folder: Folder
    ) -> Manifest | None:
        """Takes out the outdated vintages and adds the new ones, in one commit."""
        live = None if current is None or current.dropped else current
        if (live and (live.derivation or "ingested")) != self.found:
            raise StoreError(
                f"Another writer changed {self.name!r} while it was being derived. Derive it again."
            )
        releases, base = self.timetable.releases, None
        if live and self.done:
            base = _through(
                Dataset(folder, live, self.log.cache), releases[self.done - 1], self.timetable.budget
            )
        draft = add(base, folder) or base
        assert draft is not None
        layout, new = FileLayout.of_digests(draft), slice(self.done, end)
        columns = {"released_at": releases[new].tolist(), DIGEST: self.timetable.digests[new]}
        file = parquet.write(folder, layout, [pa.table(columns, pa.schema(layout.types))])
        digests = (*draft.digests, *filter(None, [file]))
        draft = draft.model_copy(update={"derivation": record, "digests": digests})
        return None if draft == live else draft.model_copy(update={"operation": "derive"})

    def _batches(self, frames: Sequence[pd.DataFrame], request: Request) -> Iterator[Batch]:
        """Results with the same columns go in one batch, since each batch costs more than a small vintage does."""
        results = zip(self.timetable.releases[self.done :], frames, strict=False)
        assumed = tuple(note for each in self.timetable.inputs for note in each.manifest.assumptions)
        whole: dict[str, Any] = {"snapshot": "dataset", "archive": True, "assumptions": assumed}
        for likeness, group in groupby(
            results if self.done else dropwhile(lambda result: _is_empty(result[1]), results),
            lambda result: None if _is_empty(result[1]) else result[1].columns.tolist(),
        ):
            releases, alike = zip(*group, strict=True)
            times = self.timetable.clock.times(np.array(releases))
            if likeness is None:
                texts = tuple(map(times.text, range(len(times))))
                yield Batch(pa.table({}), releases=texts, released_at=texts[0], **whole)
                continue
            released = shown_times(times, []).repeat(list(map(len, alike)))
            rows = pd.concat(
                [pd.concat(alike, ignore_index=True), pd.Series(released, name="released_at")], axis=1
            )
            yield from (replace(batch, **whole) for batch in sources.table(rows).read(request))


def _is_empty(frame: pd.DataFrame) -> bool:
    return not len(frame)


def _through(dataset: Dataset, last: int, budget: Budget) -> Manifest:
    """The dataset without the releases after this one, and as an ingest may add to it."""
    manifest = dataset.manifest
    kept = {name: tuple(_files_through(files, last, budget)) for name, files in dataset.file_sets.items()}
    snapshots = tuple(snapshot for snapshot in manifest.snapshots if snapshot[0] <= last)
    return manifest.model_copy(update={**kept, "snapshots": snapshots, "derivation": None})


def _files_through(files: SortedFiles, last: int, budget: Budget) -> Iterator[DataFile]:
    for file in files.entries:
        if file.released[1] <= last:
            yield file
        elif file.released[0] <= last:
            one = files.only([file])
            parts = map(one.read, one.ranges(budget.range_rows(one.width())))
            kept = (part.filter(integers(part["released_at"]) <= last) for part in parts)
            yield from filter(None, [parquet.write(files.folder, files.layout, kept)])
