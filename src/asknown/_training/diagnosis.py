"""Why a column came out all null."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from asknown._query import universe
from asknown._query.cutoff import starts_later
from asknown._query.fetch.readings import Selection
from asknown._query.stages.columns import all_sources
from asknown._storage.dataset import Dataset
from asknown._time.duration import duration
from asknown._training.mismatch import no_entity
from asknown._training.plan import Plan


def why_null(plan: Plan, empty: Collection[str], asked: Collection[str]) -> str | None:
    """A message about the `empty` ones of the `asked` features and labels, if they deserve one."""
    if not empty or not plan.rows.length:
        return None
    causes: dict[str, list[str]] = {}
    found: dict[tuple[Selection, bool], str | None] = {}
    for name in empty:
        for source in all_sources([plan.job.outputs[name].term]):
            key = source, name in plan.labels
            if key not in found:
                found[key] = _cause(plan, *key)
            if cause := found[key]:
                causes.setdefault(cause, []).append(name)
                break
    if not causes and len(empty) == len(asked):
        cause = "the periods that they need were not published in time, or are missing; see view.describe()"
        causes[cause] = list(empty)
    return (
        " ".join(f"Null in every row: {_some(names)}, because {cause}." for cause, names in causes.items())
        or None
    )


def why_no_events(plan: Plan, asked: Collection[str]) -> str | None:
    """A log that was loaded under one late release time gives zeros before it, which look like answers."""
    features = [name for name in asked if name in plan.features]
    for dataset in dict.fromkeys(source.dataset for source in plan.only(features).sources):
        spec = dataset.spec
        if not (spec.is_events and plan.rows.decided and dataset.release_range):
            continue
        opens = dataset.release_range[0]
        if not (early := int(np.count_nonzero(spec.clock.visible(plan.rows.decided) < opens))):
            continue
        oldest = universe.oldest_event(dataset, opens, plan.job.budget)
        due = spec.calendar.add(spec.calendar.end(oldest), duration(spec.reported_within or ""))
        if (spec.clock.release_by(due, spec.calendar) < opens).any():
            return (
                f"{early:,} of {plan.rows.length:,} decisions count no event of {dataset.name!r}, whose archive "
                f"starts on {spec.clock.text(opens)} with events older than its reported_within. Give each event "
                "the time at which it was reported, or delay=."
            )
    return None


def _too_late(plan: Plan, dataset: Dataset, *, is_label: bool) -> str | None:
    if cause := starts_later(dataset, plan.job.cutoff.last_visible(dataset)):
        return f"{cause}, after the cutoff"
    assert plan.rows.decided is not None
    if not is_label and (
        cause := starts_later(dataset, int(dataset.spec.clock.visible(plan.rows.decided).max()))
    ):
        return f"{cause}, after the last decision"
    return None


def _some(names: list[str]) -> str:
    return ", ".join(map(repr, names[:5])) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def _cause(plan: Plan, source: Selection, is_label: bool) -> str | None:
    dataset, rows = source.dataset, plan.rows
    if cause := _too_late(plan, dataset, is_label=is_label):
        return cause
    if not dataset.spec.keys:
        return None
    return no_entity(source, rows, plan.job.cutoff.last_visible(dataset), plan.job.budget)
