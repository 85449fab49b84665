"""The store: where releases go in, and views come out."""

import copy
import os
from collections.abc import Callable, Mapping, Sequence
from datetime import time, timedelta
from numbers import Integral
from typing import Any, Literal, overload

import pandas as pd

from asknown import _html
from asknown._ingest.ingest import ingest
from asknown._ingest.options import IngestOptions
from asknown._ingest.report import IngestReport
from asknown._model.batch import Snapshot
from asknown._model.manifest import Tag
from asknown._model.spec import column_names
from asknown._query.cutoff import Cutoff
from asknown._storage import upkeep
from asknown._storage.budget import Budget
from asknown._storage.cache import Cache
from asknown._storage.folder import Folder
from asknown._storage.local_folder import LocalFolder
from asknown._storage.log import Log, folded
from asknown._storage.s3_folder import S3Folder
from asknown._storage.state import StoreState
from asknown._storage.vacuum import VacuumReport, vacuum
from asknown._storage.verify import VerifyReport, verify
from asknown._time.duration import duration
from asknown.description import Catalog, Description, outline
from asknown.errors import InputError, StoreError
from asknown.view import View
lazy from asknown._backfill import BackfillReport, backfill
lazy from asknown._per_vintage.derive import DeriveReport, derive
lazy from asknown.sources._recognise import as_source


class Store:
    """A folder of datasets, on a disk or in S3. The first write creates it.

    Args:
        path: The folder, or `s3://bucket/path`.
        memory_limit: The budget for large work, in bytes or as text. The default is `"4GB"`.
        storage_options: Options for s3fs, which otherwise reads AWS's usual variables and files.

    Examples:
        >>> store = ak.Store("new.store")
        >>> print(store.ingest("sales", releases, keys="shop"))
        sales: 8 new, 1 revised, 0 withdrawn, 0 unchanged (version 1)
        >>> "sales" in store
        True
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        memory_limit: int | str | None = None,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        self._budget = Budget.of(memory_limit)
        self._log = Log(_root(path, storage_options), Cache(self._budget.cache_bytes))
        self._tag: Tag | None = None

    def _repr_html_(self) -> str:
        state = self._state()
        return _html.paragraph(repr(self)) + outline(map(state.dataset, state.names()))

    def __repr__(self) -> str:
        return f"Store({self.path!r})" + (f".at({self._tag.name!r})" if self._tag else "")

    def __contains__(self, name: object) -> bool:
        return name in self._state()

    @property
    def path(self) -> str:
        """The store's absolute path, or its URL."""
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
        columns: str | Sequence[str] | None = None,
        drop: str | Sequence[str] | None = None,
        released_at: Any = None,
        delay: str | timedelta | None = None,
        snapshot: Snapshot | None = None,
        on_conflict: Literal["refuse", "last"] = "refuse",
        event_id: str | Sequence[str] | None = None,
        since: Any = None,
        reported_within: str | timedelta | None = None,
        late: Literal["refuse", "accept"] = "refuse",
        in_advance: bool = False,
        shrinks: bool = False,
        dry_run: bool = False,
    ) -> IngestReport:
        """Adds releases to a dataset, in one atomic commit. Adding the same ones again changes nothing.

        The first ingest fixes the keys, frequency and dating, so later ones need not repeat them. Release
        times come from a `released_at` column, from `released_at=` or from `delay=`.

        Args:
            name: The dataset, which is created if it is new.
            source: A path, a glob, a pandas, Polars or Arrow table, or a reader from `ak.sources`.
            keys: The columns that name an entity.
            frequency: `"Y"`, `"Q"`, `"M"`, a week such as `"W-SAT"`, `"D"`, `"h"`, `"irregular"`, `"records"`
                or `"events"`. A calendar is inferred where the periods leave no doubt.
            dated_by: Whether releases are days or instants. By default their type says.
            timezone: Where days and periods begin, such as `"Europe/London"`.
            release_time: The time of day from which a day's release is out, such as `"08:30"`.
            rename: Maps the source's column names to ours.
            columns: The value columns to load. By default all are.
            drop: The columns to leave out.
            released_at: One time for the batch, a mapping from file name, or a function of the file's path.
            delay: For data that is never revised, how long after each period's last day it is out.
            snapshot: Says that a release withdraws whatever it lacks. With keys, give `"entity"` for the
                entities that it mentions, or `"dataset"` for all. A new dataset remembers it.
            on_conflict: With `"last"`, the later of two values for one period and release wins.
            event_id: The columns that tell an entity's events apart.
            since: The time from which an event log is complete.
            reported_within: How late an event can arrive.
            late: With `"accept"`, events that arrive later than that are stored.
            in_advance: Confirms that values really are known at the start of their periods.
            shrinks: Confirms that a batch really withdraws many rows, or a column.
            dry_run: Checks and counts the rows, and commits nothing.

        Examples:
            >>> june = pd.DataFrame({"shop": "north", "observed_at": ["2024-04", "2024-05"], "units": [19, 22]})
            >>> print(store.ingest("sales", june, released_at="2024-06-05"))
            sales: 1 new, 1 revised, 0 withdrawn, 0 unchanged (version 2)
        """

        spec = {
            "keys": None if keys is None else column_names(keys),
            "frequency": frequency,
            "dated_by": dated_by,
            "timezone": timezone,
            "release_time": release_time,
            "event_id": column_names(event_id) or None,
            "since": since,
            "reported_within": reported_within,
        }
        options = IngestOptions(
            spec={field: value for field, value in spec.items() if value is not None},
            rename={} if rename is None else rename,
            columns=None if columns is None else column_names(columns),
            drop=column_names(drop),
            released_at=released_at,
            delay=None if delay is None else duration(delay, "delay"),
            snapshot=snapshot,
            on_conflict=on_conflict,
            late=late,
            in_advance=in_advance,
            shrinks=shrinks,
            dry_run=dry_run,
        )
        return ingest(self._writable(), self._budget, name, as_source(source), options)

    def derive(
        self,
        name: str,
        fn: Callable[[View], Any] | str,
        inputs: str | Sequence[str],
        times: Any = None,
        *,
        version: str | int | None = None,
        dry_run: bool = False,
        **options: Any,
    ) -> DeriveReport:
        """Runs a function or SQL inside each vintage of some datasets, and stores the results as a dataset.

        Each result is a snapshot, which is out no earlier than its inputs. A later call computes only the
        vintages that are new, or that a backfill or a changed function has made wrong.

        Args:
            name: The derived dataset.
            fn: SQL text, or a function that takes a view of just the inputs and returns a table, or None.
            inputs: The datasets that it reads.
            times: When to derive. By default at each release of an input, once all of them have begun.
            version: Change it to compute every vintage again, as when a library or a file that `fn` uses has changed.
            dry_run: Counts the vintages to compute, and changes nothing.
            **options: Those of `ingest` for the spec, such as `keys` and `frequency`; `on_conflict`; `late`.

        Examples:
            >>> query = "SELECT observed_at, sum(units) AS units FROM sales GROUP BY ALL"
            >>> print(store.derive("total", query, inputs="sales"))
            total: 4 vintages computed, 0 kept (version 1)
            >>> store.as_of().history("total", end="2024-01")
              observed_at released_at superseded_at  units
            0  2024-01-01  2024-02-05    2024-03-05   14.0
            1  2024-01-01  2024-03-05           NaT   15.0
        """

        self._writable()
        state = self._state()
        view = View(state, Cutoff(None), self._budget)
        return derive(state, self._budget, view._vintage, name, fn, inputs, times, version, options, dry_run)

    def backfill(self, plan: str | os.PathLike[str] | Mapping[str, Any], **options: Any) -> BackfillReport:
        """Brings every dataset of a plan up to date, and raises at the end if any failed.

        Args:
            plan: The path of a TOML file, or the same as a dict.
            **options: `only` names the datasets to run, and `dry_run` writes nothing. `full` reads each
                source whole again, and `until` is the last FRED vintage to fetch. `on_conflict` is as for
                `ingest`. `progress` is called with each dataset's name, the number done, and the number in
                all.

        Examples:
            >>> print(store.backfill({"datasets": {"recession": {"reader": "nber"}}}))
            recession: updated, 2,056 new, 122 revised, 0 withdrawn
        """

        return backfill(self, self._writable().root, plan, **options)

    def as_of(self, cutoff: Any = None) -> View:
        """Gives a view of what had been published by a cutoff.

        Args:
            cutoff: A date or a timestamp, which is included. With none, the view has what is out now.

        Examples:
            >>> store.as_of("2024-02-29").read("sales")
                shop observed_at  units
            0  north  2024-01-01     10
            1  south  2024-01-01      4
        """
        return View(self._state(), Cutoff.of(cutoff), self._budget)

    @overload
    def describe(self, name: None = None) -> Catalog: ...
    @overload
    def describe(self, name: str) -> Description: ...
    def describe(self, name: str | None = None) -> Description | Catalog:
        """Gives a dataset's spec, coverage, vintages and assumptions.

        Args:
            name: The dataset. With none, each is described.

        Examples:
            >>> store.describe("sales")
            sales (version 1)
              frequency M
              dated by  day
              keys      shop (2 entities)
              columns   units (integer)
              periods   2024-01-01 to 2024-04-01
              releases  2024-02-05 to 2024-05-05
              holds     9 rows in 4 vintages
        """
        return self.as_of().describe(name)

    def tag(self, name: str) -> None:
        """Names the store's current state. A tag never moves, and `at` reads it.

        Args:
            name: Letters, digits, `_` and `-`, with dots allowed inside.

        Examples:
            >>> store.tag("v1")
            >>> store.tags()
            ['v1']
        """
        folded(name, "tag")
        upkeep.tag(self._writable(), name, self._occupied("tag").pins())

    def tags(self) -> list[str]:
        """Lists the tags' names.

        Examples:
            >>> store.tag("before-launch")
            >>> store.tags()
            ['before-launch']
        """
        return [self._log.tag(name).name for name in self._log.tag_names()]

    def at(self, tag: str) -> Store:
        """Gives the state that a tag names, as a read-only store.

        Args:
            tag: A name that was given to `tag`.

        Examples:
            >>> store.tag("v1")
            >>> store.drop("sales")
            >>> "sales" in store, "sales" in store.at("v1")
            (False, True)
        """
        pinned = copy.copy(self)
        pinned._tag = self._log.tag(tag)
        return pinned

    def log(self, name: str | None = None) -> pd.DataFrame:
        """Lists the commits, oldest first.

        Args:
            name: One dataset. By default all are listed.

        Examples:
            >>> store.log("sales").drop(columns="committed_at")
              dataset  version operation  files  rows
            0   sales        1    ingest      1     9
        """
        heads = self._state().heads
        manifests = [
            self._log.read(filed, version)
            for filed in (heads if name is None else [self._logged(name)])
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
        """Merges a dataset's files into one. No answer changes.

        Args:
            name: One dataset. By default each is compacted.

        Examples:
            >>> store.compact("sales")
            >>> store.log("sales")["files"].tolist()[-1]
            1
        """
        log = self._writable()
        for each in self._occupied("compact").names() if name is None else [self._state().dataset(name).name]:
            upkeep.compact(log, each.lower(), self._budget)

    def verify(self) -> VerifyReport:
        """Reads every manifest, tag and data file, and names those that are missing or damaged.

        Examples:
            >>> print(store.verify())
            3 datasets, 3 versions, 4 files, 0 tags: ok
        """
        return verify(Log(self._log.root, Cache(self._budget.cache_bytes)))

    def vacuum(self, *, older_than: str | timedelta | None = None, dry_run: bool = False) -> VacuumReport:
        """Removes the files that failed writers left over a day ago.

        Args:
            older_than: Also gives up the untagged versions that were replaced this long ago. The current
                version keeps all its vintages. Without it, every version stays readable.
            dry_run: Reports the files, and removes none.

        Examples:
            >>> store.drop("sales")
            >>> len(store.vacuum().files), len(store.vacuum(older_than="0s").files)
            (0, 1)
        """
        age = None if older_than is None else duration(older_than, "older_than")
        if not self._log.names():
            self._occupied("vacuum")
        return vacuum(self._writable(), age, dry_run)

    def restore(self, name: str, version: int) -> int:
        """Commits an earlier version anew, and returns its new number.

        Args:
            name: The dataset, which may have been dropped.
            version: Its number in `log`.

        Examples:
            >>> store.drop("sales")
            >>> store.restore("sales", 1)
            3
        """
        if isinstance(version, bool) or not isinstance(version, Integral):
            raise InputError(f"{version!r:.80} is not a version. Give its number in store.log({name!r}).")
        return upkeep.restore(self._writable(), self._logged(name), int(version))

    def drop(self, name: str) -> None:
        """Takes a dataset out and frees its name. Tags keep it, and `restore` brings it back.

        Args:
            name: The dataset.

        Examples:
            >>> store.drop("sales")
            >>> list(store.describe())
            ['payments', 'uk']
        """
        upkeep.drop(self._writable(), self._logged(name))

    def _logged(self, name: str) -> str:
        """As it is filed, if it is a dataset's name or was one."""
        if folded(name) not in (state := self._state()).heads:
            state.dataset(name)
        return folded(name)

    def _occupied(self, verb: str) -> StoreState:
        """A mistyped path is an empty store, in which there would be nothing to do."""
        if not (state := self._state()).heads:
            raise StoreError(f"{self.path} holds no dataset to {verb}. Check the path, or ingest first.")
        return state

    def _state(self) -> StoreState:
        return (
            StoreState.pinned(self._log, self._tag.datasets)
            if self._tag
            else StoreState(self._log, self._log.heads())
        )

    def _writable(self) -> Log:
        if self._tag is not None:
            raise StoreError(f"{self!r} is a tag, and so read-only. Write to the store itself.")
        return self._log


def _root(path: str | os.PathLike[str], options: Mapping[str, Any] | None) -> Folder:
    place = os.fspath(path) if isinstance(path, str | os.PathLike) else None
    if not isinstance(place, str) or not place or "\0" in place:
        raise InputError(f"{path!r:.80} is not a path. Give the store's folder, such as 'macro.store'.")
    if "://" in place:
        return S3Folder.of(place, options)
    if place.startswith("s3:/"):
        raise InputError(
            f"{path!r} has lost a slash, as a URL does in a Path. Give 's3://bucket/path' as text."
        )
    if options:
        raise InputError(f"storage_options= is for a store at s3://, and {place} is a folder. Leave it out.")
    return LocalFolder(os.path.abspath(os.path.expanduser(place)))
