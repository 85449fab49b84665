"""Brings a derived dataset up to date with its inputs."""

import hashlib
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np
import pandas as pd

from asknown._html import ShownAsText
from asknown._ingest.options import IngestOptions
from asknown._model.functions import Function
from asknown._model.manifest import Derivation
from asknown._model.spec import Spec, column_names
from asknown._per_vintage.calls import results
from asknown._per_vintage.outdated import CheckedState
from asknown._per_vintage.slide import as_rows
from asknown._per_vintage.timetable import Timetable
from asknown._per_vintage.writer import Writer
from asknown._query.cutoff import Cutoff, interpret
from asknown._storage.budget import Budget
from asknown._storage.dataset import Dataset
from asknown._storage.log import folded
from asknown._storage.state import StoreState
from asknown._time.clock import Clock
from asknown._time.times import Times
from asknown._training.decisions import decision_times
from asknown.errors import InputError

SPEC_OPTIONS = (
    "keys",
    "frequency",
    "dated_by",
    "timezone",
    "release_time",
    "event_id",
    "since",
    "reported_within",
)
# A run that is killed loses at most this much work.
_COMMIT_SECONDS = 10


@dataclass(frozen=True)
class DeriveReport(ShownAsText):
    """What one call of `derive` did.

    Examples:
        >>> query = "SELECT observed_at, sum(units) AS units FROM sales GROUP BY ALL"
        >>> report = store.derive("total", query, inputs="sales", dry_run=True)
        >>> report.computed, report.kept
        (4, 0)
    """

    dataset: str
    """The derived dataset's name."""
    version: int
    """The version that holds the results."""
    computed: int
    """The vintages that were computed or, in a dry run, would be."""
    kept: int
    """The vintages that were up to date."""
    new: int = 0
    """The rows of the computed vintages that gave a period its first value."""
    revised: int = 0
    """Those that changed a value."""
    withdrawn: int = 0
    """Those that took a value away."""

    def __str__(self) -> str:
        return f"{self.dataset}: {self.computed:,} vintages computed, {self.kept:,} kept (version {self.version})"


def derive(
    state: StoreState,
    budget: Budget,
    view_at: Callable[..., Any],
    name: str,
    fn: Any,
    inputs: Any,
    times: Any,
    version: Any,
    options: Mapping[str, Any],
    dry_run: bool,
) -> DeriveReport:
    """Computes the vintages that are missing or outdated. `view_at` makes the view that the function is given."""
    stored = state.dataset(name) if folded(name) in state else None
    found = stored.manifest.derivation if stored else None
    if stored and not found:
        raise InputError(f"{stored.name!r} holds ingested data. Derive under another name, or drop it first.")
    datasets, decided = _inputs(state, budget, name, inputs), None if times is None else decision_times(times)
    call, code = _code(fn)
    spec, rules = _options(options, found.options if found else {})
    timing = _timing(datasets, decided, spec)
    clock = Spec.checked({"frequency": "D", **timing}, name).clock
    derivation = Derivation(
        **code,
        version=None if version is None else str(version),
        options=spec,
        times=None if decided is None else _releases(decided, clock, datasets),
        inputs={dataset.name: dataset.pin for dataset in datasets},
    )
    timetable = Timetable(clock, datasets, derivation.times, budget)
    kept = _still_right(stored, derivation, timetable) if stored else 0
    is_assumed = any(dataset.manifest.assumptions for dataset in datasets)
    now = clock.visible(Cutoff(None).present(clock, is_assumed))[0]
    due = [int(release) for release in timetable.releases[kept:] if release <= now]
    if not kept and not due:
        raise InputError(
            f"There is no vintage of {name!r} to derive. Give times at which every input had begun."
        )

    ingesting = IngestOptions(
        timing | spec, {}, None, None, None, dry_run=False, in_advance=True, shrinks=True, **rules
    )
    writer = Writer(state.log, stored.name if stored else name, timetable, derivation, ingesting, found, kept)
    if not dry_run:
        view_of_inputs = partial(view_at, only=list(derivation.inputs))
        rows = partial(_rows, call, view_of_inputs, spec.get("frequency") != "records")
        _run(writer, rows, list(map(timetable.cutoff, due)))
    counts = {
        kind: sum(getattr(each, kind) for each in writer.reports) for kind in ("new", "revised", "withdrawn")
    }
    head = state.log.head(name.lower())
    return DeriveReport(name, head.version if head else 0, len(due), kept, **counts)


def _run(writer: Writer, rows: Callable[[Cutoff], pd.DataFrame], cutoffs: Sequence[Cutoff]) -> None:
    began, cells = time.monotonic(), 0
    try:
        for frame in results(rows, cutoffs, f"Deriving {writer.name}"):
            writer.waiting.append(frame)
            cells += frame.size
            if 8 * cells > writer.timetable.budget.range_bytes or time.monotonic() - began > _COMMIT_SECONDS:
                writer.flush()
                began, cells = time.monotonic(), 0
    finally:
        if writer.waiting or not cutoffs:  # What was finished is kept, even if the next vintage failed.
            writer.flush()
    if not writer.done:
        raise InputError(
            f"The function gave no rows at any vintage, so there is no {writer.name!r} to store."
        )


def _rows(
    call: Callable[[Any], Any], view_at: Callable[[Cutoff], Any], is_dated: bool, cutoff: Cutoff
) -> pd.DataFrame:
    rows = as_rows(call(view_at(cutoff)))
    if "released_at" in rows:
        raise InputError(
            "Its result has 'released_at', but a vintage is released as a whole. Rename or drop it."
        )
    if is_dated and len(rows) and "observed_at" not in rows:
        raise InputError(
            f"Its result has no 'observed_at', only {list(rows)[:12]}. Give that name to the column or the index "
            "that holds the periods. For one row for each entity, with no period, add frequency='records'."
        )
    return rows


def _inputs(state: StoreState, budget: Budget, name: str, inputs: Any) -> list[Dataset]:
    if not (names := column_names(inputs)):
        raise InputError(
            f"{name!r} has nothing to be derived from. Name its datasets, as in inputs=['sales']."
        )
    unvisited = list(names)
    while unvisited:
        if folded(each := unvisited.pop()) == folded(name):
            raise InputError(
                f"{name!r} would be derived from itself. Take it, and what it feeds, out of inputs=."
            )
        if each in state and (derivation := state.dataset(each).manifest.derivation):
            unvisited += derivation.inputs
    return list(dict.fromkeys(map(CheckedState(state, Cutoff(None), budget).dataset, names)))


def _code(fn: Any) -> tuple[Callable[[Any], Any], dict[str, Any]]:
    """What to call on each view, and how the manifest names it."""
    if isinstance(fn, str):
        digest = hashlib.sha256(fn.encode(errors="backslashreplace")).hexdigest()
        return methodcaller("sql", fn), {"sql": fn, "source_sha256": digest}
    function = Function.of(fn, "derive")
    return fn, {"function": function.recorded.name, "source_sha256": function.recorded.source_sha256}


def _options(
    given: Mapping[str, Any], remembered: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options for the spec, as JSON spells them, and those for storing the results."""
    rules = {option: given[option] for option in ("on_conflict", "late") if option in given}
    for option in given.keys() - {*SPEC_OPTIONS, *rules}:
        raise InputError(
            f"derive takes no {option}=. Its options are {[*SPEC_OPTIONS, 'on_conflict', 'late']}."
        )
    spec = {
        option: list(column_names(value)) if option in ("keys", "event_id") else str(value)
        for option, value in given.items()
        if option in SPEC_OPTIONS and value is not None
    }
    return {**remembered, **spec}, {"on_conflict": "refuse", **rules}


def _timing(inputs: Sequence[Dataset], times: Times | None, spec: Mapping[str, Any]) -> dict[str, Any]:
    """The options that settle the dataset's clock. By default they are what the inputs share."""

    def shared(field: str) -> Any:
        values = {getattr(dataset.spec, field) for dataset in inputs}
        return values.pop() if len(values) == 1 else None

    are_dates = times is None or times.midnights_as_dates().kind == "date"
    by_day = "release_time" in spec or (are_dates and shared("dated_by") == "day")
    usual = {"dated_by": "day" if by_day else "instant", "timezone": shared("timezone")}
    given = {field: spec[field] for field in (*usual, "release_time") if field in spec}
    if usual["dated_by"] == "day" and usual["timezone"] and usual | given == usual:
        usual["release_time"] = shared("release_time")
    return {field: value for field, value in (usual | given).items() if value is not None}


def _releases(times: Times, clock: Clock, inputs: Sequence[Dataset]) -> tuple[int, ...]:
    """The releases that are out at these times."""
    return tuple(np.unique(clock.visible(interpret(times, inputs, "times"))).tolist())


def _still_right(stored: Dataset, derivation: Derivation, timetable: Timetable) -> int:
    """How many of the first vintages need not be computed again."""
    found, recipe = stored.manifest.derivation, {"function", "source_sha256", "version", "options"}
    assert found is not None and stored.release_range is not None
    if (
        found.model_dump(include=recipe) != derivation.model_dump(include=recipe)
        or stored.spec.clock != timetable.clock
    ):
        return 0
    count = timetable.agreement(stored)[0]
    # The vintages before the first rows say nothing of the columns, so they alone are no start.
    return count if count and timetable.releases[count - 1] >= stored.release_range[0] else 0
