"""Joins the files of one table, for layouts in which a row's meaning depends on the other rows."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import accumulate

import pyarrow as pa

from asknown.sources._sheet import Sheet

MustJoin = Callable[[Sheet], bool]
"""Whether this sheet must be read together with the source's others that have its columns."""


def joined(sheets: Iterable[Sheet], must_join: MustJoin) -> Iterator[Sheet]:
    alike = defaultdict(list)
    for sheet in sheets:
        if must_join(sheet):
            alike[frozenset(sheet.columns), sheet.typed, sheet.delimiter].append(sheet)
        else:
            yield sheet
    for parts in alike.values():
        yield parts[0] if len(parts) == 1 else _as_one(parts)


def _as_one(parts: list[Sheet]) -> Sheet:
    firsts = list(accumulate((len(part.table) for part in parts), initial=1))
    places = [(part.where, part.origin) for part in parts]

    def name_row(number: int) -> str:
        index = bisect_right(firsts, number) - 1
        where, origin = places[index]
        return f"{where(number - firsts[index])} of {origin}"

    whole = replace(parts[0], origin=f"the {len(parts):,} files", rows=None, name_row=name_row, memo={})
    try:
        table = pa.concat_tables([part.table for part in parts], promote_options="permissive")
    except pa.ArrowException as error:
        raise whole.refuse(f"a column's type differs between them ({error}). Make them alike.") from None
    return replace(whole, table=table)
