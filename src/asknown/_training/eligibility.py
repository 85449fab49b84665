"""Which rows of a training set a model may be trained and tested on."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from asknown._query.cutoff import starts_later
from asknown._query.deliver.merge import collect
from asknown._query.evaluate.labels import Outcome, Restated
from asknown._query.evaluate.questions import HasValue
from asknown._query.evaluate.terms import Block, Combined, Term, all_sources, leaves, with_inputs
from asknown._query.fetch.points import Points
from asknown._query.plan.job import Output
from asknown._query.stages.columns import given_already
from asknown._query.stages.cross_sections import of_targets
from asknown._query.values import Values, is_null, numbers, to_arrow
from asknown._storage.columns import differ
from asknown._storage.dataset import Dataset
from asknown._time.times import Array
from asknown._training.plan import Plan, known_at
from asknown.errors import InputError

Published = Literal["drop", "keep"] | None


def before_archive(plan: Plan) -> Array:
    """Which decisions were made before any dataset of the features had a release."""
    assert plan.rows.decided is not None
    datasets = _feature_datasets(plan)
    early = np.full(plan.rows.length, bool(datasets))
    for dataset in datasets:
        if dataset.release_range is not None:
            early &= dataset.spec.clock.visible(plan.rows.decided) < dataset.release_range[0]
    return early


def _feature_datasets(plan: Plan) -> list[Dataset]:
    terms = (plan.job.outputs[name].term for name in plan.features)
    return list(dict.fromkeys(source.dataset for source in all_sources(terms)))


def within_archive(plan: Plan) -> Plan:
    """Leaves out the decisions for which nothing could be known, whose features a model would have to make up."""
    if not (early := before_archive(plan)).any():
        return plan
    if early.all():
        dataset = _feature_datasets(plan)[0]
        cause = starts_later(dataset, np.iinfo(np.int64).min) or f"{dataset.name!r} has no release"
        raise InputError(
            f"Every decision was made before any feature was known: {cause}. Use later decisions."
        )
    return plan.take(np.flatnonzero(~early))


def without_public(plan: Plan, label: str, published: Published) -> Plan:
    """Settles the rows whose label was already public at the decision. With "drop", it becomes null there."""
    if published not in (None, "drop", "keep"):
        raise InputError(f"published={published!r:.80} is unknown. Use 'drop' or 'keep'.")
    term = plan.job.outputs[label].term
    targets = [leaf for part in with_inputs([term]) for leaf in leaves(part) if isinstance(leaf, Outcome)]
    if not targets and published != "keep":
        _refuse_unrevised(plan, label)
    # An outcome for a period that begins after the decision cannot have been out at it.
    is_past = [isinstance(target.horizon, int) and target.horizon <= 0 for target in targets]
    given = given_already(term)
    if published == "keep" or not (targets or given) or not all(is_past):
        return plan
    if published == "drop":
        unknown = (Combined("boolean", (), "~", (each,)) for each in given)
        awaited = Combined(
            "boolean", term.sources, "max_horizontal", (of_targets(_Awaited, "max", term), *unknown)
        )
        term = Combined(term.type, term.sources, "when", (awaited, term))
        outputs = {label: Output(term, "label"), known_at(label): Output(term, "known")}
        return replace(plan, job=replace(plan.job, outputs={**plan.job.outputs, **outputs}))
    public = Combined("boolean", term.sources, "min_horizontal", (of_targets(_Public, "min", term), *given))
    job = replace(plan.job, outputs={label: Output(public)})
    if count := int(np.nansum(numbers(collect(job, plan.rows)[label].values))):
        raise InputError(
            f"In {count:,} of {plan.rows.length:,} rows, label {label!r} is a value that was already public at the "
            "decision, so a model could read it off. Add published='drop' to leave out the rows whose target had "
            "any value by then, or published='keep' to keep them."
        )
    return plan


def _refuse_unrevised(plan: Plan, label: str) -> None:
    """A label that only restates a value is that very value wherever it was not revised."""
    term = plan.job.outputs[label].term
    if restated := tuple(leaf for leaf in leaves(term) if isinstance(leaf, Restated)):
        job = replace(plan.job, outputs={label: Output(_Unrevised("boolean", term.sources, restated))})
        if count := int(numbers(collect(job, plan.rows)[label].values).sum()):
            raise InputError(
                f"In {count:,} of {plan.rows.length:,} rows, label {label!r} is a value that was already public at "
                "the decision, so a model could read it off. For a later period's value, use .exact(h). To forecast "
                "the revision itself, add published='keep'."
            )


def is_awaited(plan: Plan) -> Array:
    """For each row, whether some period that the labels are about had no value at the decision."""
    awaited = of_targets(_Awaited, "max", *(plan.job.outputs[label].term for label in plan.labels))
    job = replace(plan.job, outputs={"awaited": Output(awaited)})
    return numbers(collect(job, plan.rows)["awaited"].values) > 0


@dataclass(eq=False)
class _Awaited(Term):
    """Whether some target had no value at the decision."""

    targets: tuple[Outcome, ...]

    def known(self, block: Block, as_instant: bool) -> Array:
        return np.full(len(block), -np.inf)

    def _values(self, block: Block) -> Values:
        out = [target.series.ask(HasValue(), _at_decision(target, block)) for target in self.targets]
        return 1.0 - np.logical_and.reduce([np.ones(len(block), bool), *out])


@dataclass(eq=False)
class _Unrevised(Term):
    """Whether every value that is restated is still what was known at the decision."""

    restated: tuple[Restated, ...]

    def _values(self, block: Block) -> Values:
        then = [to_arrow(leaf.picked.values(block), leaf.type) for leaf in self.restated]
        now = [to_arrow(leaf.values(block), leaf.type) for leaf in self.restated]
        return 1.0 - (differ(then, now, len(block)) | is_null(then[0]))


@dataclass(eq=False)
class _Public(Term):
    """Whether every target already had, at the decision, the value that the label reads."""

    targets: tuple[Outcome, ...]

    def _values(self, block: Block) -> Values:
        public = np.ones(len(block), bool)
        for target in self.targets:
            points, final = _at_decision(target, block), target.values(block)
            then = to_arrow(target.series.values(points), target.type)
            public &= target.series.ask(HasValue(), points) & ~is_null(final)
            public &= ~differ([then], [to_arrow(final, target.type)], len(block))
        return public.astype(np.float64)


def _at_decision(target: Outcome, block: Block) -> Points:
    """A forecast that stood at the decision is not the outcome, so only outcomes are seen."""
    return Points(replace(block.decision, outcomes=True), target.target(block))
