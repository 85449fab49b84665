"""The SEC's companyfacts: every figure that a company has filed, with its restatements."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from asknown._model.batch import Batch, Request, Source
from asknown._wording import listing
from asknown.errors import InputError
from asknown.sources._cells import text
from asknown.sources._dates import days
from asknown.sources._groups import codes
from asknown.sources._json import from_records
from asknown.sources._numbers import floats
from asknown.sources._options import Options
from asknown.sources._reader import reader
from asknown.sources._sheet import Sheet

ZONE = "America/New_York"
_NAMES = ("cik", "taxonomy", "tag", "unit")
_FIELDS = (*_NAMES, "start", "end", "val", "filed")
# Annual, quarterly and current reports, and the registrations that hold a company's own statements.
_STATEMENTS = r"(?i)^(10-?[KQ]|[24]0-?F|[68]-?K|[SF]-?[14]|10-12|N-CSR|POS AM)"
_DAYS_IN_MONTH = 365.25 / 12


def sec_facts(source: Any, *, tags: Collection[str] | None = None, **options: Unpack[Options]) -> Source:
    r"""Reads SEC companyfacts as they were filed, keyed by `cik`, `taxonomy`, `tag`, `unit` and `span`.

    The dataset is irregular, so a lag counts filed figures. For lags in quarters, use `sec_quarters`.

    Args:
        source: The companyfacts files of one company or several, or a flat table of their facts.
        tags: The tags to load, if not all. A company need not have every one.
        **options: How the cells are spelt, as for `file`.

    Examples:
        >>> from pathlib import Path
        >>> import asknown as ak
        >>> _ = Path("facts.csv").write_text(
        ...     "cik,tag,unit,start,end,val,filed\n"
        ...     "12,Revenues,USD,2023-01-01,2023-03-31,10,2023-05-01\n"
        ...     "12,Revenues,USD,2023-01-01,2023-06-30,25,2023-08-01\n"
        ... )
        >>> store = ak.Store("example.store")
        >>> _ = store.ingest("facts", ak.sources.sec_facts("facts.csv"))
        >>> store.as_of().read("facts")[["span", "value"]].values.tolist()
        [['3mo', 10.0], ['6mo', 25.0]]
    """
    return companies(source, options, read, tags)


def companies(
    source: Any, options: Options, layout: Callable[..., Batch], tags: Collection[str] | None
) -> Source:
    """Companies use different tags, so a tag is taken as misspelt only if none of them has it."""
    wanted = None if tags is None else [tags] if isinstance(tags, str) else list(tags)

    def read_all(request: Request) -> Iterator[Batch]:
        unseen = set(wanted or ())

        def read_one(sheet: Sheet) -> Batch:
            sheet = flattened(sheet)
            if unseen:
                unseen.difference_update(pc.unique(text(sheet, sheet.require("tag"))).to_pylist())
            return layout(sheet, tags=wanted)

        yield from reader(source, options, read_one, must_join=must_join).read(request)
        for part in request.stored([]) if unseen else ():
            if (key := request.rename.get("tag", "tag")) in part.column_names:
                unseen.difference_update(pc.unique(part[key]).to_pylist())
        if unseen:
            raise InputError(
                f"The source has no tag {listing(sorted(unseen))}, for any company. Check the spelling, or "
                "leave it out of tags=."
            )

    return Source(read_all)


def recognises(sheet: Sheet) -> bool:
    if "cik" in sheet.envelope:
        return True
    return all(sheet.find(name) for name in ("end", "val", "filed")) and not sheet.find("released_at")


def must_join(sheet: Sheet) -> bool:
    """A companyfacts file is whole, but flat tables may hold a filing each."""
    return not sheet.envelope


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
    sheet = flattened(sheet)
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
    standing = _standing(sheet, table.select([*keys, "observed_at", "released_at"]))
    return sheet.keep(standing), table.filter(standing)


def flattened(sheet: Sheet) -> Sheet:
    """A row for each fact."""
    if not (document := sheet.envelope):
        return sheet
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
    if not records:  # many registrants, such as funds, have filed none
        return replace(sheet, envelope={}, table=pa.schema([(n, pa.string()) for n in _FIELDS]).empty_table())
    return from_records(records, replace(sheet, envelope={}), wanted=(*_FIELDS, "form", "accn"))


def has_tag(sheet: Sheet, tags: Collection[str]) -> pa.ChunkedArray:
    return pc.is_in(text(sheet, sheet.require("tag")), pa.array(tags, pa.string()))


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


def is_statement(sheet: Sheet) -> np.ndarray:
    """Which facts come from financial statements. A proxy statement repeats some, often in the wrong scale."""
    if (form := sheet.find("form")) is None:
        return np.ones(len(sheet.table), bool)
    return np.asarray(pc.match_substring_regex(text(sheet, form), _STATEMENTS).fill_null(True))


def _standing(sheet: Sheet, cells: pa.Table) -> np.ndarray:
    """For each cell and day, the facts of the filing that has the last word."""
    cell = codes([cells.drop_columns("released_at")])
    filed, statement = cells["released_at"].to_numpy().astype(int), is_statement(sheet)
    standing = np.ones(len(cells), bool)
    if not statement.all():
        first_stated = pd.Series(np.where(statement, filed, np.inf)).groupby(cell).transform("min")
        standing = statement | (filed < first_stated.to_numpy())
    rank = pd.Series(np.where(standing, _order_in_a_day(sheet), -1))
    return standing & (rank == rank.groupby([*cell, filed]).transform("max")).to_numpy()


def _order_in_a_day(sheet: Sheet) -> np.ndarray:
    """Filings have no time of day. An amendment comes after the others, and accession numbers count up."""
    order = np.zeros(len(sheet.table), np.int64)
    if accession := sheet.find("accn"):
        order += pc.rank(text(sheet, accession).fill_null(""), tiebreaker="dense").to_numpy().astype(np.int64)
    if form := sheet.find("form"):
        amends = pc.ends_with(text(sheet, form), "/A", ignore_case=True).fill_null(False)
        order += np.asarray(amends) * (len(order) + 1)
    return order
