"""Numbers as people write them."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from asknown._storage.columns import is_text
from asknown.sources._sheet import Cells, Sheet, blank_out, first_true, text_bytes

_MISSING = [
    ".", "..", "#N/A", "#NA", "#n/a", "NA", "na", "N/A", "n/a", "n.a.", "NaN", "nan", "NULL", "null", "None", "<NA>",
    "\\N",
]  # fmt: skip
_MOST_MARKERS = 8
_NUMBER_LIKE = r"(?i)^[-+−(<>~$€£¥\s]*[.,]?\d[\d.,'’\pZ]*(e[-+]?\d+)?[-%$€£¥*)\s]*$"  # noqa: RUF001


def without_missing(sheet: Sheet, column: str) -> Cells:
    """A column of text, with its markers of a missing value made null."""
    cells = sheet.table[column].cast(pa.string())
    return blank_out(cells, ["", *_MISSING, *sheet.options.get("missing", ())])


def number_like(cells: Cells) -> Cells:
    return pc.match_substring_regex(cells, _NUMBER_LIKE)


def floats(sheet: Sheet, column: str) -> Cells:
    return numbers(sheet, column, integers=False).cast(pa.float64(), safe=False)


def numbers(sheet: Sheet, column: str, *, integers: bool = True) -> Cells:
    """Floats, or integers where every cell is written as one."""
    cells = sheet.table[column]
    if not is_text(cells) and not sheet.options.get("missing"):
        if pa.types.is_temporal(cells.type):
            raise sheet.bad_cell(column, first_true(pc.is_valid(cells)) or 0, "is a time, not a number.")
        return cells
    cells = without_missing(sheet, column)
    has_points = _usual_mark(sheet) == "." and "," not in _marks(sheet, ",")
    if has_points and (plain := _cast(cells, integers)) is not None:
        return plain
    written, cells = cells, _bare(cells)
    mark = _decimal_mark(sheet, column, cells)
    if (position := first_true(is_bad := pc.invert(_fits(cells, mark)))) is not None:
        raise sheet.bad_cell(column, position, _not_numbers(sheet, column, written.filter(is_bad)))
    cells = pc.replace_substring(cells, "," if mark == "." else ".", "")
    return _cast(pc.replace_substring(cells, mark, "."), integers)


def _not_numbers(sheet: Sheet, column: str, bad: Cells) -> str:
    count = f" It has {len(bad):,} such cells." * (len(bad) > 1)
    words = pc.unique(bad)
    are_markers = len(words) <= _MOST_MARKERS and not pc.any(pc.match_substring_regex(words, r"\pN")).as_py()
    markers = [*sheet.options.get("missing", ()), *words.to_pylist()] if are_markers else "[...]"
    return (
        f"is not a number, in a column of numbers.{count} Correct that, or read the file with "
        f"ak.sources.file(path, missing={markers}) if it means no value, or {as_text(sheet, [column])}."
    )


def as_text(sheet: Sheet, columns: Iterable[str]) -> str:
    """The option that reads these columns as text."""
    return f"types={dict(sheet.options.get('types', {})) | dict.fromkeys(columns, 'text')}"


def _cast(cells: Cells, integers: bool) -> Cells | None:
    try:
        values = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    if integers and pc.all(pc.equal(pc.floor(values), values)).as_py():
        try:
            cells[:100].cast(pa.int64())  # Arrow words an error for every cell that fails, which is slow
            return cells.cast(pa.int64())
        except pa.ArrowInvalid:
            pass
    return values


def _bare(cells: Cells) -> Cells:
    """Without currency signs, spaces between thousands, and other ways to write a minus."""
    if pc.all(pc.match_substring_regex(cells, r"^-?[\d.,]+$")).as_py():
        return cells
    for pattern, replacement in (
        (r"^\s+|\s+$|^\+", ""),
        (r"^([-−(]?)[$€£¥]\pZ?|\pZ?[$€£¥]$", r"\1"),  # noqa: RUF001
        (r"^−(.*)$|^\((.*)\)$|^(.*\d)-$", r"-\1\2\3"),  # noqa: RUF001
        (r"['’\pZ](\d{3})\b", r"\1"),  # noqa: RUF001
    ):
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def _fits(cells: Cells, mark: str) -> Cells:
    group = "," if mark == "." else r"\."
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)"
    return pc.match_substring_regex(cells, rf"(?i)^-?(({whole}([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?|inf)$")


def _evidence(cells: Cells) -> dict[str, int]:
    """For each decimal mark, how many cells make sense only with it."""
    point, comma = _fits(cells, "."), _fits(cells, ",")
    only = {".": pc.and_not(point, comma), ",": pc.and_not(comma, point)}
    return {mark: count for mark, mask in only.items() if (count := pc.sum(mask).as_py())}


def _usual_mark(sheet: Sheet) -> str:
    return sheet.options.get("decimal") or ("," if sheet.delimiter == ";" else ".")


def _marks(sheet: Sheet, containing: str) -> set[str]:
    """The decimal marks that the sheet's cells prove, among those with this character."""
    if (topic := f"decimal marks in cells with {containing}") not in sheet.memo:
        texts = (cells.cast(pa.string()) for cells in sheet.table.columns if is_text(cells))
        texts = (cells for cells in texts if any(ord(containing) in part for part in text_bytes(cells)))
        chunks = [chunk for cells in texts for chunk in cells.chunks]
        cells = pa.chunked_array(chunks, pa.string())
        sheet.memo[topic] = set(_evidence(_bare(cells.filter(pc.match_substring(cells, containing)))))
    return sheet.memo[topic]


def _decimal_mark(sheet: Sheet, column: str, cells: Cells) -> str:
    """By the column's own cells, else by the sheet's, else by what its delimiter suggests."""
    if "decimal" in sheet.options:
        return sheet.options["decimal"]
    if own := _evidence(cells):
        return max(own, key=own.__getitem__)
    if len(proved := _marks(sheet, ",") | _marks(sheet, ".")) == 1:
        return proved.pop()
    usual = _usual_mark(sheet)
    other = "," if usual == "." else "."
    if (unclear := first_true(pc.and_(pc.match_substring(cells, other), _fits(cells, usual)))) is None:
        return usual
    raise sheet.bad_cell(
        column,
        unclear,
        f"is ambiguous: {other!r} could mark decimals or thousands, and no other cell settles it. "
        'Say which mark is the decimal one: ak.sources.file(path, decimal=".") or decimal=",".',
    )
