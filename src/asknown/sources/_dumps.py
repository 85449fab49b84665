"""Whole copies of a table, each dated by its file's or its folder's name."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

from asknown._model.batch import Batch, Source
from asknown.sources._dates import Unreadable, respell
from asknown.sources._options import Options
from asknown.sources._reader import reader
from asknown.sources._recognise import may_split, recognise
from asknown.sources._sheet import Sheet

_DATED = re.compile(
    r"(?<!\d)(?:(?P<day>(?:19|20)\d\d(?P<mark>[-_.]?)\d\d(?P=mark)\d\d)"
    r"(?:[T_ -]?(?P<hour>\d\d)[-:.]?(?P<minute>\d\d)(?:[-:.]?(?P<second>\d\d))?(?P<zone>Z)?)?"
    r"|(?P<other>\d\d?[-.]\d\d?[-.]\d{4}|(?:19|20)\d\d(?:[-_]\d\d|[-_]?[Qq][1-4])))(?!\d)"
)
_COUNTER = re.compile(r"[_ -]00\d+")


def dumps(source: Any, *, whole: bool = True, **options: Unpack[Options]) -> Source:
    """Copies of a table, each released on the date in its name or its folder's.

    What a copy lacks is withdrawn. With `whole=False` the files hold only new and changed rows.
    """
    return reader(source, options, partial(read, whole=whole), may_split)


def read(sheet: Sheet, *, whole: bool) -> Batch:
    release, named_by = _named_release(sheet)
    partition, is_partition, _ = named_by.partition("=")
    if is_partition and partition in sheet.columns:  # a folder such as date=2024-05-31 is then no column
        sheet = replace(sheet, table=sheet.table.drop_columns(partition))
    batch = recognise(sheet)(sheet)
    if "released_at" in batch.table.column_names:
        raise sheet.refuse("it has release times of its own. Ingest it directly, without ak.sources.dumps.")
    keyed = sheet.request.keys or batch.defaults.get("keys")
    return replace(
        batch,
        released_at=release,
        release_assumption="Each file is taken as released on the date in its name (a month: its last day).",
        snapshot=whole and ("dataset" if keyed else True),
    )


def _named_release(sheet: Sheet) -> tuple[str, str]:
    """The release, and the name that gives it."""
    names = (sheet.path.name, sheet.path.parent.name) if sheet.path else ()
    matches = next(filter(None, (list(_DATED.finditer(name)) for name in names)), [])
    if len(matches) != 1:
        raise sheet.refuse(
            "a dump needs one date in its name or its folder's, such as 2024-05-31, "
            f"and it has {len(matches)}. "
            "Rename it, or ingest with released_at= mapping each file's name to its release."
        )
    match = matches[0]
    text = (match["other"] or match["day"]).replace("_", "-")
    if _COUNTER.fullmatch(counter := match[0].removeprefix(match["day"] or match[0])):
        raise sheet.refuse(
            f"{counter!r} in its name may be a part's number, or a time just after midnight. Put 'part' before a "
            "number or 'T' before a time, or ingest with released_at= mapping each file's name to its release."
        )
    if match["hour"]:
        text += f"T{match['hour']}:{match['minute']}:{match['second'] or '00'}{match['zone'] or ''}"
    try:
        return respell(text, date_format=sheet.options.get("date_format")), match.string
    except Unreadable as problem:
        raise sheet.refuse(f"{match[0]!r} in its name {problem}") from None
