"""A training set's plan, in words."""

from collections.abc import Iterator

from asknown._model.entities import Across, Rekeyed
from asknown._model.given import OfDecision
from asknown._model.nodes import Node, walk
from asknown._query.survivors import SURVIVOR
from asknown._storage.dataset import Dataset
from asknown._training.plan import Plan


def explanation(plan: Plan) -> str:
    times, job = plan.decisions.times, plan.job
    span = (
        f", {times.text(int(times.micros.argmin()))} to {times.text(int(times.micros.argmax()))}"
        if times
        else ""
    )
    cutoff = f"the cutoff, {job.cutoff.text}" if job.cutoff.text else "each dataset's newest release"
    when = f"with hindsight, as published by {cutoff}" if job.hindsight else "as known at each decision"
    lines = [f"{len(times):,} decisions{span}"]
    if SURVIVOR in plan.decisions.names and (marks := plan.decisions.to_pandas()[SURVIVOR]).dtype.kind == "b":
        lines.append(
            f"{marks.sum():,} decisions lie before the archive, and are of the entities that survived to it"
        )
    for title, named in (
        (f"Features, {when}:", plan.features),
        (f"Labels, as published by {cutoff}:", plan.labels),
    ):
        lines += [title, *(f"  {name} = {node}" for name, node in named.items())] if named else []
    parts = dict.fromkeys(
        part for node in (*plan.features.values(), *plan.labels.values()) for part in walk(node)
    )
    notes = [f"  {note}" for note in dict.fromkeys(note for part in parts for note in _stages(plan, part))]
    lines += ["Beyond each decision's own entity:", *notes] if notes else []
    lines += ["Datasets:", *(line for dataset in plan.datasets for line in _dataset(dataset))]
    return "\n".join(lines)


def _stages(plan: Plan, node: Node) -> Iterator[str]:
    """What a part of an expression reads besides the entity that the decision names, and when."""
    if isinstance(node, OfDecision) and node.operator == "given":
        when = f"from the time in {node.known_at!r}" if node.known_at else "at the decision"
        yield f"{node} is your word that this column was known {when}; nothing checks it."
    elif isinstance(node, Across):
        when = {
            "series": "period by period, inside each vintage",
            "value": "as known at the decision",
            "label": "over those known at the decision, once all their labels are out",
        }[plan.binder.placed(node).shape]
        yield f"Across {', '.join(node.arguments)}, the dataset's entities are compared, not your rows: {when}."
    elif isinstance(node, Rekeyed):
        if node.keyed_by:
            yield f"{node.name} is keyed by {', '.join(node.keyed_by)}, as each event's newest known version has it."
        when = (
            "as it stood when each event's version was released"
            if plan.binder.is_lookup(node)
            else "read at the decision"
        )
        yield from (f"{node.name} takes {key} from {term}: {when}." for key, term in node.mapped.items())


def _dataset(dataset: Dataset) -> Iterator[str]:
    spec, edges = dataset.spec, dataset.release_range
    keys = f", keys {', '.join(spec.keys)}" if spec.keys else ""
    opens = f", archive from {spec.clock.text(edges[0])}" if edges else ""
    dating = f"{spec.frequency}, dated by {spec.dated_by}"
    yield f"  {dataset.name}, version {dataset.manifest.version}: {dating}{keys}{opens}"
    if derivation := dataset.manifest.derivation:
        yield f"    derived {derivation.summary()}"
        yield "    each of its vintages was computed on a whole vintage of those, which train_on='refit' cannot undo"
    yield from (f"    assumes: {assumption}" for assumption in dataset.manifest.assumptions)
