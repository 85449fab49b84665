"""How complete and how fresh a training set's columns are."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from asknown._query.deliver.merge import collect
from asknown._query.evaluate.labels import Outcome
from asknown._query.evaluate.terms import Block, Picked, Term, Timing, leaves
from asknown._query.operators.age import Age
from asknown._query.plan.job import Output
from asknown._query.stages.cross_sections import of_targets
from asknown._query.values import Values, is_null, numbers
from asknown._training.eligibility import before_archive
from asknown._training.plan import Plan, known_at

_COLUMNS = {
    "role": object,
    "null_share": float,
    "median_age": "m8[us]",
    "max_age": "m8[us]",
    "published": "Int64",
    "pending": "Int64",
    "gaps": "Int64",
    "stopped": "Int64",
    "before_archive": "Int64",
}


def summary(plan: Plan) -> pd.DataFrame:
    ages = {name: _ages(plan.job.outputs[name].term) for name in plan.features}
    extra = {f"\0{name}\0{place}": age for name in ages for place, age in enumerate(ages[name])}
    for name in plan.labels:
        term = plan.job.outputs[name].term
        extra[name], extra[known_at(name)] = Output(term, "label", is_vetted=False), Output(term, "resolved")
        extra[f"\0{name}"] = Output(of_targets(_Lost, "max", term))
    columns = collect(replace(plan.job, outputs={**plan.job.outputs, **extra}), plan.rows)
    rows: dict[str, dict[str, Any]] = {}
    for name in (*plan.features, *plan.labels):
        missing = is_null(columns[name].values)
        row = rows[name] = {"null_share": missing.mean() if len(missing) else np.nan}
        if name in plan.labels:
            stopped = missing & (numbers(columns[f"\0{name}"].values) > 0)
            pending = missing & ~stopped & is_null(columns[known_at(name)].values)
            counted = {"published": ~missing, "pending": pending, "gaps": missing & ~stopped & ~pending}
            counted |= {"stopped": stopped, "before_archive": before_archive(plan)}
            row |= {"role": "label"} | {column: int(rows.sum()) for column, rows in counted.items()}
            continue
        row["role"] = "feature"
        parts = [numbers(columns[f"\0{name}\0{place}"].values) for place in range(len(ages[name]))]
        oldest = np.fmax.reduce([np.full(len(missing), np.nan), *parts])
        if len(known := oldest[~missing & ~np.isnan(oldest)]):
            row["median_age"], row["max_age"] = (
                np.timedelta64(int(f(known)), "us") for f in (np.median, np.max)
            )
    table = {
        column: pd.array([row.get(column) for row in rows.values()], kind)
        for column, kind in _COLUMNS.items()
    }
    return pd.DataFrame(table, pd.Index(list(rows), name="name"))


@dataclass(eq=False)
class _Lost(Term):
    """Whether a period of some outcome is missing because its entity stopped."""

    targets: tuple[Outcome, ...]

    def _values(self, block: Block) -> Values:
        dropping = (target for target in self.targets if target.gaps in (None, "drop"))
        found = (lost for target in dropping if (lost := target.lost(block)) is not None)
        return np.logical_or.reduce([np.zeros(len(block), bool), *found]).astype(np.float64)


def _ages(term: Term) -> list[Output]:
    picks = [leaf.picked if isinstance(leaf, Timing) else leaf for leaf in leaves(term)]
    return [
        Output(Age("duration", pick.sources, pick))
        for pick in picks
        if isinstance(pick, Picked) and all(source.dataset.spec.observed_by for source in pick.sources)
    ]
