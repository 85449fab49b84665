"""A training set, checked and ready to run. It holds manifests and expressions, never handles."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from asknown._model.nodes import Node
from asknown._query.cutoff import Cutoff, interpret
from asknown._query.fetch.readings import Selection
from asknown._query.operators import binder_for
from asknown._query.plan.job import Job, Output
from asknown._query.plan.rows import Rows
from asknown._query.stages.binder import StagingBinder
from asknown._query.stages.columns import key_types, known_from_decision, needed_keys
from asknown._query.stopped_peers import require_max_age
from asknown._storage.budget import Budget
from asknown._storage.dataset import Dataset
from asknown._storage.log import unknown
from asknown._storage.state import StoreState
from asknown._time.times import Array
from asknown._training.decisions import DECIDED_AT, Decisions
from asknown._training.event_checks import EventChecks
from asknown._training.given import GivenColumns, check_given
from asknown.errors import InputError


def known_at(label: str) -> str:
    return f"{label}_known_at"


@dataclass(frozen=True)
class Plan:
    state: StoreState
    decisions: Decisions
    features: Mapping[str, Node]
    labels: Mapping[str, Node]
    binder: StagingBinder
    job: Job
    rows: Rows
    keys: Mapping[str, tuple[str, Selection]]
    """The keys that the decisions carry, each with its type and a source that needs it."""
    given: list[str]
    """The columns of the decisions that are read as terms."""
    checks: EventChecks

    @classmethod
    def of(
        cls,
        state: StoreState,
        cutoff: Cutoff,
        budget: Budget,
        decisions: Decisions,
        features: Mapping[str, Node],
        labels: Mapping[str, Node],
    ) -> Plan:
        _check_names([*decisions.names, *decisions.index_names, *features, *labels, *map(known_at, labels)])
        check_given(features, labels)
        given = GivenColumns(decisions, state, [*features.values(), *labels.values()])
        binder = binder_for(state, given)
        _check_roles(features, {name: binder.placed(node) for name, node in labels.items()})
        outputs = {name: Output(binder.term(node)) for name, node in features.items()}
        for name, node in labels.items():
            term = known_from_decision(binder.term(node), name)
            outputs |= {name: Output(term, "label"), known_at(name): Output(term, "known")}
        cutoff = cutoff.interpreted(binder.columns)
        job = Job(outputs, binder.columns, cutoff, budget, tuple(binder.surveys.preparations))
        needed = list(needed_keys(output.term for output in outputs.values()))
        owners = {key: (kind, dict(needed)[key]) for key, kind in key_types(needed).items()}
        keys = {key: decisions.key(key, *owner) for key, owner in owners.items()}
        decided = interpret(decisions.times, binder.columns, DECIDED_AT)
        rows = Rows(len(decisions), keys, decided, supplied=given.supplied())
        require_max_age(binder.comparisons, job, decided)
        checks = EventChecks(job, rows, features, labels, comparisons=tuple(binder.comparisons))
        return cls(state, decisions, features, labels, binder, job, rows, owners, list(given.found), checks)

    @property
    def place(self) -> str:
        return self.state.place

    @property
    def datasets(self) -> list[Dataset]:
        return [dataset for dataset in self.job.columns if dataset in dataset.origins]

    def for_decisions(self, decisions: Decisions, given: GivenColumns) -> Plan:
        """The same job for other decisions. Their given columns must have the same types."""
        for name in self.given:
            given(name)
        keys = {key: decisions.key(key, *owner) for key, owner in self.keys.items()}
        rows = Rows(len(decisions), keys, decisions.times, supplied=given.supplied())
        return replace(self, decisions=decisions, rows=rows)

    def only(self, names: Iterable[str]) -> Job:
        return replace(self.job, outputs={name: self.job.outputs[name] for name in names})

    def asking(self, name: str, node: Node) -> Plan:
        """The same decisions in real time, with this as their only feature or label."""
        features, labels = ({}, {name: node}) if node.shape == "label" else ({name: node}, {})
        return Plan.of(self.state, self.job.cutoff, self.job.budget, self.decisions, features, labels)

    def take(self, rows: slice | Array) -> Plan:
        return replace(self, decisions=self.decisions.take(rows), rows=self.rows.take(rows))

    def label(self, name: str | None) -> str:
        """The label that the caller means: this one, or the only one."""
        if name is None and len(self.labels) == 1:
            return next(iter(self.labels))
        if not self.labels:
            raise InputError("This training set has no label. Give it one among its labels.")
        if not isinstance(name, str):
            given = "none was named" if name is None else f"{name!r:.80} is not one name"
            raise InputError(
                f"This takes one label at a time, and {given}. Give label= as one of {list(self.labels)[:12]}."
            )
        if name not in self.labels:
            raise unknown("label", name, self.labels, "this training set")
        return name


def _check_roles(features: Mapping[str, Node], labels: Mapping[str, Node]) -> None:
    for name, node in features.items():
        if node.shape == "label":
            raise InputError(
                f"Feature {name!r} is {node}, which looks ahead. A feature holds only what was known at the "
                "decision: move it to labels=, or use .latest() or .at(k)."
            )
    for name, node in labels.items():
        if node.shape == "series":
            raise InputError(
                f"Label {name!r} is {node}, which does not say which period is the outcome. "
                "Add .exact(h), .any_within(h) or .within(h).mean(); .exact(0) is the decision's own period."
            )


def _check_names(names: list[str]) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise InputError(
                f"Two columns of the training set would be named {name!r}. Rename the feature, the label "
                "or the decisions' column."
            )
        seen.add(name)
