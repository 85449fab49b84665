"""The SEC's companyfacts: every figure that a company has filed, with its restatements."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asknown._model.batch import Batch, Source
from asknown.sources._cells import text
from asknown.sources._dates import days
from asknown.sources._json import from_records
from asknown.sources._numbers import floats
from asknown.sources._options import Options
from asknown.sources._reader import reader
from asknown.sources._sheet import Sheet

ZONE = "America/New_York"
_NAMES = ("cik", "taxonomy", "tag", "unit")
_DAYS_IN_MONTH = 365.25 / 12


def sec_facts(source: Any, *, tags: Collection[str] | None = None, **options: Unpack[Options]) -> Source:
    """SEC companyfacts, keyed by `cik`, `taxonomy`, `tag`, `unit` and `span`. `tags` keeps only those."""
    return reader(source, options, partial(read, tags=tags))


def recognises(sheet: Sheet) -> bool:
    if "cik" in sheet.envelope:
        return True
    return all(sheet.find(name) for name in ("end", "val", "filed")) and not sheet.find("released_at")


def read(sheet: Sheet, *, tags: Collection[str] | None = None) -> Batch:
    sheet, table = figures(sheet, tags)
    filings = sheet.table[column] if (column := sheet.find("accn")) else None
    where = sheet.where
    return sheet.batch(
        dict(zip(table.column_names, table.columns, strict=True)),
        locate=lambda at: where(at) + ("" if filings is None else f" (filing {filings[at]})"),
        defaults={"keys": tuple(table.column_names[:-3]), "frequency": "irregular", "timezone": ZONE},
    )


def figures(sheet: Sheet, tags: Collection[str] | None = None) -> tuple[Sheet, pa.Table]:
    """The facts that stand, and beside them their keys, span, end, filing day and value."""
    if sheet.envelope:
        sheet = _flattened(sheet)
    if tags is not None:
        sheet = sheet.keep(has_tag(sheet, tags))
    ends = days(sheet, sheet.require("end"))
    keys = {
        sheet.our_name(c) if sheet.our_name(c) != c else n: text(sheet, c)
        for n in _NAMES
        if (c := sheet.find(n))
    }
    if "cik" in keys:
        keys["cik"] = pc.replace_substring_regex(keys["cik"], r"^0*(\d+?)(?:\.0)?$", r"\1")
    keys["span"] = _spans(sheet, ends)
    rename = sheet.request.rename
    table = pa.table(
        {
            **keys,
            "observed_at": ends,
            "released_at": days(sheet, sheet.require("filed")),
            rename.get("val") or rename.get("value", "value"): floats(sheet, sheet.require("val")),
        }
    )
    standing = _not_amended_that_day(sheet, table.select([*keys, "observed_at", "released_at"]))
    return sheet.keep(standing), table.filter(standing)


def _flattened(sheet: Sheet) -> Sheet:
    document = sheet.envelope
    try:
        records: list[dict[str, Any]] = [
            {"cik": document["cik"], "taxonomy": taxonomy, "tag": tag, "unit": unit, **fact}
            for taxonomy, concepts in document["facts"].items()
            for tag, concept in concepts.items()
            for unit, facts in concept["units"].items()
            for fact in facts
        ]
    except (KeyError, TypeError, AttributeError) as error:
        raise sheet.refuse(
            f"it is not laid out as facts.<taxonomy>.<tag>.units.<unit> ({error!r}). "
            "Fetch the companyfacts file."
        ) from error
    return from_records(records, replace(sheet, envelope={}))


def has_tag(sheet: Sheet, tags: Collection[str]) -> pa.ChunkedArray:
    cells, tags = text(sheet, sheet.require("tag")), [tags] if isinstance(tags, str) else tags
    for tag in sorted(set(tags) - set(pc.unique(cells).to_pylist())):
        raise sheet.refuse(f"it has no tag {tag!r}. Check the spelling, or leave it out of tags=.")
    return pc.is_in(cells, pa.array(list(tags), pa.string()))


def _spans(sheet: Sheet, ends: np.ndarray) -> pa.Array:
    """`instant`, `3mo`, `12mo` and so on, or days where a fact covers neither whole months nor weeks."""
    spans = np.full(len(ends), "instant", object)
    if column := sheet.find("start"):
        lasts = np.asarray(pc.is_valid(sheet.table[column]))
        starts, after = days(sheet.keep(lasts), column), ends[lasts] + np.timedelta64(1, "D")
        length = (after - starts).astype(int)
        months = np.rint(length / _DAYS_IN_MONTH).astype(int)
        whole_months = starts - starts.astype("M8[M]") == after - after.astype("M8[M]")
        whole_weeks = (length % 7 == 0) & (abs(length - months * _DAYS_IN_MONTH) < 8)
        regular = (months > 0) & (whole_months | whole_weeks)
        spans[lasts] = [f"{m}mo" if r else f"{d}d" for r, m, d in zip(regular, months, length, strict=True)]
    return pa.array(spans, pa.string())


def _not_amended_that_day(sheet: Sheet, cells: pa.Table) -> np.ndarray:
    """Filings have no time of day, but an amendment comes after what it amends."""
    if (form := sheet.find("form")) is None:
        return np.ones(len(cells), bool)
    amends = np.asarray(pc.ends_with(text(sheet, form), "/A", ignore_case=True).fill_null(False))
    groups = cells.to_pandas().assign(_amends=amends).groupby(cells.column_names, dropna=False)
    return amends | ~groups["_amends"].transform("any").to_numpy()
