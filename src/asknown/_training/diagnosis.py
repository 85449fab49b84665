"""Why a column came out all null, and whether a label can be trusted to be unbiased."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from asknown._query import universe
from asknown._query.cutoff import starts_later
from asknown._query.deliver.merge import collect
from asknown._query.evaluate.questions import Lacked
from asknown._query.evaluate.terms import Block, Term, leaves
from asknown._query.fetch.axis import Periods
from asknown._query.fetch.readings import Selection
from asknown._query.operators.any_within import AnyWithin
from asknown._query.plan.job import Output
from asknown._query.stages.columns import all_sources
from asknown._query.values import Values, numbers
from asknown._storage.dataset import Dataset
from asknown._time.duration import duration
from asknown._training.mismatch import no_entity
from asknown._training.plan import Plan
from asknown.errors import InputError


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


def refuse_biased(plan: Plan, label: str) -> None:
    """Entities that stop reporting would drop out of an `any_within` label, and bias the rows that are left."""
    for term in leaves(plan.job.outputs[label].term):
        if not isinstance(term, AnyWithin):
            continue
        keyed = [source for source in term.sources if source.free_keys]
        if (term.wait and term.gaps) or not keyed or not isinstance(term.series.axis, Periods):
            continue
        published = {
            source: universe.published_periods(
                source,
                plan.binder.named[source],
                plan.job.cutoff.last_visible(source.dataset),
                plan.job.budget,
            )
            for source in keyed
        }
        job = replace(
            plan.job, outputs={label: Output(_Lacking("boolean", term.sources, term, Lacked(published)))}
        )
        if count := int(np.count_nonzero(numbers(collect(job, plan.rows)[label].values) > 0)):
            raise InputError(
                f"In {count:,} of {plan.rows.length:,} rows, label {label!r} lacks a period that other entities "
                "have published. If those entities stopped reporting (defaulted, or repaid), the rows that are left "
                "would be biased. Say how long to wait and what a gap means: "
                f"any_within({term.horizon}, wait='3mo', gaps='false'), or gaps='drop'. "
                "With .settled('3mo') before it, the newest rows wait as long whether or not they have a gap."
            )


@dataclass(eq=False)
class _Lacking(Term):
    label: AnyWithin
    question: Lacked

    def _values(self, block: Block) -> Values:
        return self.label.ask(self.question, block)
