"""Which of the key values that were asked for matches no entity."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from asknown._query.fetch import tables
from asknown._query.fetch.readings import Selection
from asknown._query.fetch.scan import Scan
from asknown._query.plan.rows import Rows
from asknown._query.values import to_table
from asknown._storage.budget import Budget
from asknown._storage.dataset import Dataset
from asknown._storage.sorting import distinct, match

_MOST_COMPARED = 20_000
_FEW_ENTITIES = 1000
_GLANCE = 2**26  # With this memory limit, a scan takes about one row group at a time.


def no_entity(source: Selection, rows: Rows, time: int, budget: Budget) -> str | None:
    """Says so, if none of the rows names an entity that the source knew by this release time.

    It stops at the first that one does, and for a few rows it reads only their own entities.
    """
    dataset = source.dataset
    scan = Scan.of_source(source, Budget(min(budget.limit, _GLANCE)), None)

    def known(keys: Mapping[str, Sequence[str | int]]) -> Iterator[pa.Table]:
        return filter(len, map(to_table, tables.entities_by_range(replace(scan, keys=keys), time)))

    # A lookup, or `across`, supplies keys that the rows lack.
    asked = {key: rows.keys[key] for key in source.free_keys if rows.keys.keys() >= set(source.free_keys)}
    wanted = distinct(pa.table(asked).drop_null()) if asked else pa.table({})
    few = wanted.to_pydict() if len(wanted) <= _FEW_ENTITIES else {}
    for table in known({**scan.keys, **few}):
        if not asked or match(table.select(list(asked)).columns, wanted.columns, len(table)).max() >= 0:
            return None
    if (example := next(known(scan.keys), None)) is None:
        return unmatched(dataset, scan.keys, time, budget) or f"{dataset.name!r} had no entity with a value"
    ours, theirs = ({key: side[key][0].as_py() for key in asked} for side in (asked, example))
    return f"no key matched: the decisions have {ours}, where {dataset.name!r} has such as {theirs}"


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
