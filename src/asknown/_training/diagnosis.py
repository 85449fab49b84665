"""Why a column came out all null."""

from collections.abc import Collection

from asknown._query.cutoff import starts_later
from asknown._query.evaluate.terms import all_sources
from asknown._query.fetch.readings import Selection
from asknown._storage.dataset import Dataset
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
