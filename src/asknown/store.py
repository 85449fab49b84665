"""The store: where releases go in, and views come out."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, time, timedelta
from typing import TYPE_CHECKING, Any, Literal, overload

import pandas as pd

from asknown._ingest.ingest import IngestReport, ingest
from asknown._ingest.options import Options
from asknown._model.batch import Snapshot
from asknown._model.manifest import Manifest, Tag
from asknown._query.scan import listed
from asknown._storage.budget import Budget
from asknown._storage.cache import Cache
from asknown._storage.commit import commit, merged
from asknown._storage.dataset import Dataset
from asknown._storage.folder import Folder
from asknown._storage.log import Log, folded
from asknown._storage.state import State
from asknown._time.duration import duration
from asknown._time.parse import read_time
from asknown.description import Catalog, Description
from asknown.errors import InputError, StoreError
from asknown.view import View

if TYPE_CHECKING:
    from asknown._backfill import BackfillReport


class Store:
    """A folder of datasets. The first write creates it."""

    def __init__(self, path: str | os.PathLike[str], *, memory_limit: int | str | None = None) -> None:
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise InputError(f"{path!r:.80} is not a path. Give the store's folder, such as 'macro.store'.")
        self._budget = Budget.of(memory_limit)
        self._log = Log(Folder(os.path.abspath(os.path.expanduser(path))), Cache(self._budget.cache_bytes))
        self._tag: Tag | None = None

    def __repr__(self) -> str:
        return f"Store({self.path!r})" + (f".at({self._tag.name!r})" if self._tag else "")

    def __contains__(self, name: object) -> bool:
        return name in self._state()

    @property
    def path(self) -> str:
        return self._log.root.root

    def ingest(
        self,
        name: str,
        source: Any,
        *,
        keys: str | Sequence[str] | None = None,
        frequency: str | None = None,
        dated_by: Literal["day", "instant"] | None = None,
        timezone: str | None = None,
        release_time: str | time | None = None,
        rename: Mapping[str, str] | None = None,
        released_at: Any = None,
        delay: str | timedelta | None = None,
        snapshot: Snapshot = False,
        on_conflict: Literal["refuse", "last"] = "refuse",
        event_id: str | None = None,
        since: Any = None,
        reported_within: str | timedelta | None = None,
        dry_run: bool = False,
    ) -> IngestReport:
        """Adds releases in one atomic commit. Adding the same ones again changes nothing.

        `source` is a path, a glob, a pandas, Polars or Arrow table, or a reader from `ak.sources`.
        Release times come from a `released_at` column, from `released_at=` (one time, or a mapping
        from file name), or from `delay=` (so long after each period's last day).
        """
        from asknown.sources._recognise import as_source

        spec = {
            "keys": None if keys is None else tuple(listed(keys)),
            "frequency": frequency,
            "dated_by": dated_by,
            "timezone": timezone,
            "release_time": release_time,
            "event_id": event_id,
            "since": since,
            "reported_within": reported_within,
        }
        options = Options(
            {field: value for field, value in spec.items() if value is not None},
            {} if rename is None else rename,
            released_at,
            None if delay is None else duration(delay, "delay"),
            snapshot,
            on_conflict,
            dry_run,
        )
        return ingest(self._writable(), self._budget, name, as_source(source), options)

    def backfill(self, plan: str | os.PathLike[str] | Mapping[str, Any], **options: Any) -> BackfillReport:
        """Brings every dataset of a `sources.toml` up to date, and raises at the end if any failed.

        The options are `only`, `dry_run`, `full`, `until`, `on_conflict` and `progress`.
        """
        from asknown._backfill import backfill

        self._writable()
        return backfill(self, plan, **options)

    def as_of(self, cutoff: Any = None) -> View:
        """What had been published by `cutoff`, inclusive; with none, all that is stored."""
        return View(self._state(), None if cutoff is None else read_time(cutoff, "The cutoff"), self._budget)

    @overload
    def describe(self, name: None = None) -> Catalog: ...
    @overload
    def describe(self, name: str) -> Description: ...
    def describe(self, name: str | None = None) -> Description | Catalog:
        """Each dataset's spec, coverage, vintages and assumptions; or one dataset's."""
        return self.as_of().describe(name)

    def tag(self, name: str) -> None:
        """Names the current state, once and for all."""
        folded(name, "tag")
        log, pins = self._writable(), self._state().pins()
        if not pins:
            raise StoreError(f"{self.path} holds no dataset to tag. Check the path, or ingest first.")
        if not log.publish_tag(Tag(name=name, created_at=datetime.now(UTC), datasets=pins)):
            if log.tag(name).datasets != pins:
                raise InputError(
                    f"The tag {name!r} already names another state, and never moves. Use a new name."
                )

    def tags(self) -> list[str]:
        return [self._log.tag(name).name for name in self._log.tag_names()]

    def at(self, tag: str) -> Store:
        """The state that a tag names, read-only."""
        pinned = Store(self.path)
        pinned._budget, pinned._log, pinned._tag = self._budget, self._log, self._log.tag(tag)
        return pinned

    def log(self, name: str | None = None) -> pd.DataFrame:
        """The commits of one dataset or of all, oldest first."""
        heads = self._state().heads
        if name is not None and folded(name) not in heads:
            self._state().dataset(name)
        manifests = [
            self._log.manifest(filed, self._log.at(filed, version))
            for filed in (heads if name is None else [name.lower()])
            for version in range(1, heads[filed].version + 1)
        ]
        rows = [
            (m.name, m.version, m.committed_at, m.operation, len(m.files), sum(file.rows for file in m.files))
            for m in sorted(manifests, key=lambda manifest: manifest.committed_at if name is None else 0)
        ]
        return pd.DataFrame(
            rows, columns=["dataset", "version", "committed_at", "operation", "files", "rows"]
        )

    def compact(self, name: str | None = None) -> None:
        """Merges the files of one dataset, or of each, into one. No answer changes."""
        log, state = self._writable(), self._state()

        def merge(current: Manifest | None) -> Manifest | None:
            if current is None or max(len(current.files), len(current.mentions)) < 2:
                return None
            dataset = Dataset(log.folder(current.name), current, log.cache)
            return merged(dataset, self._budget, fully=True).model_copy(update={"operation": "compact"})

        for each in state.names() if name is None else [state.dataset(name).name]:
            commit(log, each.lower(), merge)

    def _state(self) -> State:
        return (
            State.pinned(self._log, self._tag.datasets) if self._tag else State(self._log, self._log.heads())
        )

    def _writable(self) -> Log:
        if self._tag is not None:
            raise StoreError(f"{self!r} is a tag, and so read-only. Write to the store itself.")
        return self._log
