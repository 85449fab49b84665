"""What each object shows of itself without pictures: in a notebook, and at the top of its page."""

from __future__ import annotations

from typing import Any

import pandas as pd

from asknown.audit import Audit, Revisions
from asknown.backtest import Backtest
from asknown.description import Catalog, Description
from asknown.evaluate import Score
from asknown.report._html import paragraph, table
from asknown.store import Store
from asknown.training import TrainingSet

_OVERVIEW = [
    *("name", "frequency", "keys", "columns", "rows", "vintages"),
    *("first_period", "last_period", "last_release", "assumptions"),
]


def fragment(subject: Any) -> str:
    """HTML for a notebook. A training set stays lazy: none of its rows is read."""
    match subject:
        case Store():
            pieces = [paragraph(repr(subject)), fragment(subject.describe())]
        case Catalog():
            pieces = [table(subject.to_pandas()[_OVERVIEW]) if subject else paragraph("No datasets.")]
        case Description():
            facts = {name: fact for name, fact in subject.to_dict().items() if fact not in (None, [], {})}
            pieces = [_facts(pd.Series(facts))]
        case TrainingSet():
            plan = subject._plan
            roles = {"feature": plan.features, "label": plan.labels}
            rows = [(name, role, str(node)) for role in roles for name, node in roles[role].items()]
            when = "" if plan.job.cutoff is None else f", as of {plan.job.cutoff.text()}"
            how = " With hindsight: its features leak." if plan.job.hindsight else ""
            pieces = [
                paragraph(f"A training set of {len(subject):,} decisions{when}.{how}"),
                table(pd.DataFrame(rows, columns=["name", "role", "expression"])),
            ]
        case Backtest():
            pieces = [paragraph(repr(subject).strip("<>")), table(subject.folds.head(200))]
        case Audit():
            pieces = [paragraph(subject.summary()), table(subject.counts.reset_index())]
            pieces += [paragraph("Examples:"), table(subject.examples())] if subject.differences else []
        case Revisions():
            pieces = [paragraph(f"Revisions of {subject.expression}"), _facts(subject.summary())]
        case Score():
            pieces = [paragraph(subject.summary()), table(subject.to_pandas().reset_index(names="metric"))]
        case _:
            pieces = [paragraph(repr(subject))]
    return "\n".join(pieces)


def _facts(facts: pd.Series) -> str:
    return table(facts.rename(lambda name: name.replace("_", " ")).reset_index(), header=False)
