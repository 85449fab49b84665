"""Which of the key values that were asked for matches no entity."""

from __future__ import annotations

import difflib
from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from asknown._query.fetch import tables
from asknown._query.fetch.readings import Selection
from asknown._query.fetch.scan import Scan
from asknown._query.values import to_table
from asknown._storage.budget import Budget
from asknown._storage.dataset import Dataset

_MOST_COMPARED = 20_000


def unmatched(
    dataset: Dataset, wanted: Mapping[str, Sequence[str | int]], time: int, budget: Budget
) -> str | None:
    """Says so, if no entity known by this release time has these keys. It suggests only one that was known."""
    if (
        not wanted
        or not all(wanted.values())
        or to_table(tables.releases(Scan(dataset, budget, None, wanted), time))
    ):
        return None
    known, matched = to_table(tables.entities(Selection(dataset, {}), time, budget)), list[str]()
    for key in (key for key in dataset.spec.keys if key in wanted and known):
        asked = f"{key}={' or '.join(map(repr, wanted[key][:3]))}"
        left = known.filter(pc.is_in(known[key], pa.array(wanted[key], known[key].type)))
        if not left:
            among = f" among those with {', '.join(matched)}" if matched else ""
            hint = _suggestion(wanted[key][0], known[key].unique()[:_MOST_COMPARED].to_pylist())
            return f"no key matched: {dataset.name!r} had no entity with {asked}{among} ({hint})"
        known, matched = left, [*matched, asked]
    return None


def _suggestion(value: str | int, values: list[str | int]) -> str:
    spelt, text = {str(each).casefold(): each for each in values}, str(value).casefold()
    starts = {each[: len(text)]: each for each in reversed(spelt)}
    close = difflib.get_close_matches(text, spelt, 1, 0.75) or [
        starts[start] for start in difflib.get_close_matches(text, starts, 1)
    ]
    return (
        f"did you mean {spelt[close[0]]!r}?"
        if close
        else f"it had such as {', '.join(map(repr, values[:3]))}"
    )
