"""Columns that hold successive estimates of one figure, such as First, Second and Third."""

import re
from collections import defaultdict
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from asknown._model.batch import Batch
from asknown._wording import listing
from asknown.sources._sheet import Sheet

_RELEASE = "release|estimate|est|print|vintage|revision"
_OF_ESTIMATES = "advance|preliminary|prelim|flash|provisional|revised|most recent"
_ORDINAL = r"first|second|third|fourth|fifth|\d+(?:st|nd|rd|th)"
_STAGE = re.compile(
    rf"\b(?:(?:{_OF_ESTIMATES}|{_ORDINAL}|initial|final|latest)(?: (?:{_RELEASE}))?|(?:{_RELEASE}) ?\d\d?)\b"
)
# Names such as first_half and final_price may be different figures, so one name must be plainer than those.
_PLAINLY_A_STAGE = re.compile(
    rf"\b(?:{_OF_ESTIMATES}|{_RELEASE})(?:\b|\d)|(?:{_ORDINAL})$|^(?:final|latest)$"
)


def refuse_estimates_side_by_side(sheet: Sheet, batch: Batch) -> None:
    """One date for each period would release its later estimates along with its first."""
    request, table = sheet.request, batch.table
    if batch.archive or not (request.delayed or "released_at" in table.column_names):
        return
    keys = request.keys or batch.defaults.get("keys") or ()
    estimates = _successive(
        field.name
        for field in table.schema
        if (pa.types.is_floating(field.type) or pa.types.is_integer(field.type))
        and field.name not in keys
        and (request.columns is None or field.name in request.columns)
    )
    if estimates and not _dates_each_estimate(table, keys):
        raise sheet.refuse(
            f"the columns {listing(estimates)} look like successive estimates of one figure, and it does not "
            f"say when each came out. Keep one with columns=[{estimates[0]!r}], or give each estimate a row "
            "with its own released_at. For one download, give its day as released_at=. If they do come out "
            "together, give them other names with rename=."
        )


def _successive(names: Iterable[str]) -> list[str]:
    by_figure = defaultdict(list)
    for name in names:
        by_figure[" ".join(_STAGE.sub("", _words(name)).split())].append(name)
    for alike in by_figure.values():
        if len(alike) > 1 and any(
            _STAGE.search(w) and _PLAINLY_A_STAGE.search(w) for w in map(_words, alike)
        ):
            return alike
    return []


def _words(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).strip().lower()


def _dates_each_estimate(table: pa.Table, keys: Iterable[str]) -> bool:
    """Whether the table is one download, or states a period again when its next estimate comes out."""
    if "released_at" not in table.column_names:
        return False
    if "observed_at" not in table.column_names or len(pc.unique(table["released_at"])) < 2:
        return True
    cells = table.select([name for name in (*keys, "observed_at") if name in table.column_names])
    return len(cells.unify_dictionaries().group_by(cells.column_names).aggregate([])) < len(table)
