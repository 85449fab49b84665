"""Compares a staged source with a dataset, one range of entities at a time."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyarrow as pa

from asknown._ingest.checks import releases, shrinkage
from asknown._ingest.checks.columns import ColumnChanges
from asknown._ingest.checks.lateness import Late, Lateness
from asknown._ingest.reconcile import Comparison, reconcile
from asknown._ingest.report import count_rows
from asknown._ingest.staging import Staged
from asknown._ingest.statements import Rules
from asknown._model.batch import BASIS
from asknown._storage.budget import in_order
from asknown._storage.columns import integers
from asknown._storage.dataset import Dataset
from asknown._storage.keys import KeyRange, key_at
from asknown._storage.snapshots import Snapshots
from asknown._storage.sorted_files import ranges_of


class _Findings(NamedTuple):
    """What one range adds to the new file, to the report and to the checks."""

    rows: pa.Table
    counts: Counter[str]
    columns_gone: set[str]
    late: Late | None
    sizes: shrinkage.Sizes | None


class Changes:
    def __init__(self, before: Dataset, staged: Staged) -> None:
        self._before, self._staged = before, staged
        options, layout = staged.options, before.files.layout
        self._rules = Rules(
            layout,
            options.on_conflict == "last",
            options.delay is not None,
            staged.locate,
            staged.ends_known_until,
        )
        self._names = [*layout.order, *layout.values]
        self._names += [BASIS] if staged.has_basis or BASIS in before.files.names() else []
        self._columns = ColumnChanges(staged.headers, staged.base, staged.manifest, options.shrinks)
        self._suspects = set() if options.shrinks else staged.downloads
        # A snapshot from before the newest release is history, and may well be smaller. It is still checked if
        # the user did not call it a snapshot, since it may be a correction that lacks snapshot=False.
        if self._suspects and not staged.is_snapshot_by_default:
            newest = releases.newest_so_far(before)
            self._suspects = {release for release in self._suspects if release > newest}
        self._lateness = None
        if before.spec.is_events and options.late == "refuse":
            self._lateness = Lateness(before.spec, min([staged.first_release, *(before.release_range or ())]))
        self._counts: Counter[str] = Counter()
        self._gone = set(self._columns.gone)

    def rows(self) -> Iterator[pa.Table]:
        """Yields the rows to write, in order. The checks that need the whole source raise after the last."""
        before, staged = self._before, self._staged
        spans = ranges_of([*before.files.extents(), *staged.runs.extents()], staged.budget.range_bytes)
        late, sizes = [], []
        for found in filter(None, in_order(self._examine, spans)):
            self._counts.update(found.counts)
            self._gone |= found.columns_gone
            late += [] if found.late is None else [found.late]
            sizes += [] if found.sizes is None else [found.sizes]
            yield found.rows
        if self._lateness:
            self._lateness.refuse(late, before.name, self._rules)
        if self._suspects and self._counts["withdrawn"]:
            shrinkage.refuse(before, self._suspects, sizes)

    def facts(self) -> dict[str, Any]:
        """Gives the fields of the report. It is complete once `rows` has run to its end."""
        gone = tuple(name for name in self._before.manifest.columns if name in self._gone)
        return {**self._counts, "columns_added": self._columns.added, "columns_gone": gone}

    def _examine(self, span: KeyRange) -> _Findings | None:
        if (comparison := self._compare(span)) is None:
            return None
        return _Findings(
            comparison.to_write,
            count_rows(comparison),
            self._columns.lost(comparison),
            self._lateness.measure(comparison) if self._lateness else None,
            shrinkage.measure(comparison) if self._suspects else None,
        )

    def _compare(self, span: KeyRange) -> Comparison | None:
        before, staged, layout = self._before, self._staged, self._rules.layout
        stated = staged.runs.read(span)
        if not staged.dataset_snapshots:
            if not len(stated):
                return None
            span = KeyRange.covering(*(key_at(stated, layout.keys, row) for row in (0, -1)))
        restates = bool(staged.dataset_snapshots) or len(staged.mentions) > 0
        stored = before.files.read(span) if restates else _stored_for(before, span, stated)
        mentions = staged.mentions[span.rows(staged.mentions, layout.keys)]
        old = before.mentions.read(span) if before.manifest.mentions else None
        return reconcile(
            layout.conform(stored, self._names),
            staged.layout.conform(stated, [*self._names, *stated.column_names[-2:]]),
            lambda entities: Snapshots(before.release_log.snapshots, old, entities),
            lambda entities: Snapshots(staged.dataset_snapshots, mentions, entities),
            self._rules,
        )


def _stored_for(dataset: Dataset, span: KeyRange, stated: pa.Table) -> pa.Table:
    """Reads the stored rows that a batch with no snapshot can affect, which are those in its range of periods."""
    files = dataset.files
    if "observed_at" not in files.layout.cell or not files.entries:
        return files.read(span)
    observed = integers(stated["observed_at"])
    first, last = observed.min(), observed.max()
    near = (
        file
        for file in files.entries
        if file.observed and file.observed[0] <= last and file.observed[1] >= first
    )
    stored = files.only(near).read(span)
    observed = integers(stored["observed_at"])
    return stored.filter((observed >= first) & (observed <= last))
