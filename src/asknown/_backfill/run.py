"""Runs a plan: one commit for each dataset, whatever becomes of the others."""

import datetime as dt
import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any, Literal

from asknown._backfill.files import new_files
from asknown._backfill.fred import newer_vintages
from asknown._backfill.ledger import Ledger, News
from asknown._backfill.plan import Entry, Fred, Plan, load
from asknown._backfill.query import new_rows
from asknown._backfill.target import Target
from asknown._backfill.versions import newer_versions
from asknown._html import ShownAsText
from asknown._storage.folder import Folder
from asknown._time.parse import read_time
from asknown.errors import AsknownError, ConflictError, InputError
from asknown.sources._options import require_choice


@dataclass(frozen=True)
class Outcome:
    """What a run did to one dataset or, in a dry run, would do."""

    dataset: str
    status: Literal["updated", "current", "conflict", "failed"]
    new: int = 0
    revised: int = 0
    withdrawn: int = 0
    error: str | None = None
    remarks: str = ""
    """What the ingest's report says beyond those counts, such as the columns that came and went."""

    def __str__(self) -> str:
        counts = f", {self.new:,} new, {self.revised:,} revised, {self.withdrawn:,} withdrawn{self.remarks}"
        return f"{self.dataset}: {self.status}{counts if self.status == 'updated' else ''}"


@dataclass(frozen=True)
class BackfillReport(ShownAsText):
    """What one call of `backfill` did.

    Examples:
        >>> report = store.backfill({"datasets": {"recession": {"reader": "nber"}}})
        >>> [(each.dataset, each.status) for each in report.outcomes], report.failures
        ([('recession', 'updated')], ())
    """

    outcomes: tuple[Outcome, ...]
    """Each has a `dataset`, its `status`, the rows `new`, `revised` and `withdrawn`, and any `error`."""
    dry_run: bool
    """Whether nothing was written."""

    @property
    def failures(self) -> tuple[Outcome, ...]:
        """The outcomes that have an error."""
        return tuple(outcome for outcome in self.outcomes if outcome.error is not None)

    def __str__(self) -> str:
        return "\n".join([*map(str, self.outcomes), *["A dry run: nothing was written."] * self.dry_run])


class BackfillError(AsknownError):
    """Some sources failed. The others were loaded, and `report` tells of all."""

    def __init__(self, report: BackfillReport) -> None:
        super().__init__(report)
        self.report = report

    def __str__(self) -> str:
        failures = [f"{outcome}. {outcome.error}" for outcome in self.report.failures]
        return "\n".join([f"{len(failures)} of {len(self.report.outcomes)} sources failed.", *failures])


def backfill(
    store: Target,
    root: Folder,
    plan: Plan | Mapping[str, Any] | str | os.PathLike[str],
    *,
    only: Collection[str] | None = None,
    dry_run: bool = False,
    full: bool = False,
    until: str | dt.date | None = None,
    on_conflict: Literal["refuse", "last"] | None = None,
    progress: Callable[[str, int, int], None] | None = None,
) -> BackfillReport:
    """Loads what each source has that the store lacks, and raises at the end if any failed.

    `root` is the store's own folder, in which the ledgers lie. `full` reads each source whole again. `until` is
    the last FRED vintage to fetch. `progress` is told each dataset's name as it starts, how many are done,
    and how many there are.
    """
    plan, folder = load(plan)
    names = list(plan.datasets) if not only else [only] if isinstance(only, str) else list(only)
    for name in sorted(set(names) - plan.datasets.keys()):
        raise InputError(f"The plan has no dataset {name!r}. Choose from {', '.join(plan.datasets)}.")
    require_choice("on_conflict", on_conflict, (None, "refuse", "last"))
    if until is not None:
        read_time(until, "until=")

    names = _inputs_first(plan, names)
    run = _Run(store, root, plan.fred, folder, dry_run, full, until)
    outcomes = []
    for done, name in enumerate(names):
        if progress:
            progress(name, done, len(names))
        entry = plan.datasets[name]
        outcomes.append(
            run.attempt(name, entry.model_copy(update={"on_conflict": on_conflict or entry.on_conflict}))
        )
    report = BackfillReport(tuple(outcomes), dry_run)
    if report.failures:
        raise BackfillError(report)
    return report


def _inputs_first(plan: Plan, names: list[str]) -> list[str]:
    """The datasets in the order given, except that a derived one comes after its inputs."""
    spelt = {name.lower(): name for name in names}
    needs = {name: [spelt.get(each.lower()) for each in plan.datasets[name].inputs or ()] for name in names}
    order = TopologicalSorter[str](dict.fromkeys(names, ()))
    for name, inputs in needs.items():
        order.add(name, *filter(None, inputs))
    try:
        return list(order.static_order())
    except CycleError as error:
        raise InputError(
            f"The plan derives these from one another: {error.args[1]}. Change their inputs."
        ) from None


@dataclass(frozen=True)
class _Run:
    store: Target
    root: Folder
    fred: Fred
    folder: Path
    dry_run: bool
    full: bool
    until: str | dt.date | None

    def attempt(self, name: str, entry: Entry) -> Outcome:
        try:
            return self._derive(name, entry) if entry.inputs else self._load(name, entry)
        except ConflictError as error:
            return Outcome(name, "conflict", error=str(error))
        except (AsknownError, OSError) as error:
            return Outcome(name, "failed", error=str(error))
        except Exception as error:  # even a fault of ours in one source must not hold up the rest
            return Outcome(name, "failed", error=f"{type(error).__name__}: {error}")

    def _derive(self, name: str, entry: Entry) -> Outcome:
        if self.dry_run and any(each not in self.store for each in entry.inputs or ()):
            return Outcome(name, "updated", remarks="; its inputs are not loaded yet")
        report = self.store.derive(name, entry.query, dry_run=self.dry_run, **entry.arguments())
        counts, remarks = (
            (report.new, report.revised, report.withdrawn),
            f"; {report.computed:,} vintages derived",
        )
        return (
            Outcome(name, "updated", *counts, remarks=remarks)
            if report.computed
            else Outcome(name, "current")
        )

    def _load(self, name: str, entry: Entry) -> Outcome:
        is_resumed = name in self.store and not self.full
        ledger = Ledger(self.root, name, self.store.describe(name).version if is_resumed else None)
        source, marks = self._news(name, entry, ledger.marks)
        if source is None:
            return Outcome(name, "current")

        report = self.store.ingest(
            name, ledger.watching(source), dry_run=self.dry_run, **self._arguments(entry)
        )
        if marks and not self.dry_run:
            ledger.record(report.version, marks)
        changed = report.committed or report.new or report.revised or report.withdrawn
        counts = report.new, report.revised, report.withdrawn
        return Outcome(name, "updated" if changed else "current", *counts, remarks=report.remarks)

    def _news(self, name: str, entry: Entry, held: frozenset[str]) -> News:
        if entry.fred:
            return News(newer_vintages(self.store, name, entry, self.fred, full=self.full, until=self.until))
        if entry.sql:
            return new_rows(entry, self.folder, held)
        if entry.delta or entry.git:
            history = entry.history(self.folder)
            return News(
                history if self.full or name not in self.store else newer_versions(self.store, name, history)
            )
        if entry.path:
            # A snapshot may be several files, and one alone would withdraw the others' rows.
            is_corrected = entry.on_conflict == "last" and self._is_snapshot(name, entry)
            # A triangle's totals need the increments of every file.
            return new_files(entry, self.folder, held, together=is_corrected or entry.reader == "triangle")
        return News(entry.source(None))

    def _is_snapshot(self, name: str, entry: Entry) -> bool:
        is_remembered = name in self.store and self.store.describe(name).snapshot
        return bool(entry.snapshot or entry.reader == "dumps" or is_remembered)

    def _arguments(self, entry: Entry) -> dict[str, Any]:
        arguments = entry.arguments()
        if isinstance(entry.released_at, dict):
            # A bare name matches a file anywhere; a path starts from the plan.
            arguments["released_at"] = {
                name if Path(name).name == name else self.folder / name: time
                for name, time in entry.released_at.items()
            }
        return arguments
