"""The type of a column whose file does not state one."""

import unicodedata

import pyarrow as pa
import pyarrow.compute as pc

from asknown._storage.columns import is_text
from asknown._text import FORMULA
from asknown.sources._dates import clock
from asknown.sources._groups import encoded
from asknown.sources._numbers import floats, number_like, numbers, without_missing
from asknown.sources._sheet import Cells, Sheet, blank_out, first_true, text_bytes

_TRUE, _FALSE = ["true", "yes"], ["false", "no"]
_ISO_DAY = r"^\d{4}-\d\d-\d\d"


def text(sheet: Sheet, column: str) -> Cells:
    cells = sheet.table[column]
    if pa.types.is_floating(cells.type):
        cells = _whole(cells)
    cells = cells.cast(pa.string())
    if sheet.delimiter and pc.any(pc.starts_with(cells, "'")).as_py():
        return pc.replace_substring_regex(cells, f"^'{FORMULA}", r"\1")
    return cells


def key(sheet: Sheet, column: str) -> Cells:
    if sheet.typed:
        return sheet.table[column]
    if sheet.declared_type(column) == "integer":
        return values(sheet, column)
    _refuse_twins(sheet, column, cells := text(sheet, column))
    return cells


def encoded_key(sheet: Sheet, column: str) -> Cells:
    """A key for `ingest`. A typed table may have encoded its text already, and so is left as it is."""
    cells = key(sheet, column)
    return cells if sheet.typed else encoded(cells)


def _refuse_twins(sheet: Sheet, column: str, cells: Cells) -> None:
    """Unicode has two ways to write é. A key in both would be two entities that look like one."""
    if not any((part < 0).any() for part in text_bytes(cells)):  # as signed bytes, all of ASCII is positive
        return
    spellings: dict[str, str] = {}
    for name in pc.unique(cells).drop_null().to_pylist():
        if spellings.setdefault(unicodedata.normalize("NFC", name), name) != name:
            raise sheet.bad_cell(
                column,
                pc.index(cells, name).as_py(),
                "looks like a key in an earlier row, but its accents are encoded differently. Write them alike.",
            )


def measurements(sheet: Sheet, column: str) -> Cells:
    """A publisher's values, which are floats even in a file that happens to hold only whole ones."""
    return (
        values(sheet, column) if sheet.declared_type(column) in ("text", "boolean") else floats(sheet, column)
    )


def values(sheet: Sheet, column: str) -> Cells:
    cells = sheet.table[column]
    if sheet.typed and not sheet.options.get("types"):
        return cells
    if cells.null_count == len(cells):
        return pa.chunked_array([pa.nulls(len(cells))])
    kind = sheet.declared_type(column) or (None if sheet.typed else _evident_type(sheet, column))
    match kind:
        case "float":
            return floats(sheet, column)
        case "integer":
            return numbers(sheet, column) if is_text(cells) else _whole(numbers(sheet, column))
        case "boolean":
            return _booleans(sheet, column)
        case "date" | "timestamp":
            return _times(sheet, column)
        case "text":
            return blank_out(text(sheet, column), sheet.options.get("missing", ()))
    return cells if sheet.typed or not is_text(cells) else pa.chunked_array([pa.nulls(len(cells))])


def _evident_type(sheet: Sheet, column: str) -> str | None:
    """One number makes a column numeric, so that a stray word is reported and not absorbed."""
    if not is_text(sheet.table[column]):
        return "boolean" if pa.types.is_boolean(sheet.table[column].type) else "integer"
    cells = without_missing(sheet, column).drop_null()
    if not len(cells):
        return None
    if _all(cells, r"^\d+$"):
        # Digits that no integer holds as written are codes: postcodes, say, or card numbers.
        is_padded = pc.any(pc.match_substring_regex(cells, r"^0\d")).as_py()
        return "text" if is_padded or is_text(_whole(cells)) else "integer"
    if _all(cells, _ISO_DAY + r"($|[T ]\d\d:\d\d)"):
        return "date"
    if pc.any(number_like(cells[:100])).as_py() or pc.any(number_like(pc.unique(cells))).as_py():
        return "integer"
    return "boolean" if _all(cells, f"(?i)^({'|'.join(_TRUE + _FALSE)})$") else "text"


def _all(cells: Cells, pattern: str) -> bool:
    return all(pc.all(pc.match_substring_regex(part, pattern)).as_py() for part in (cells[:100], cells))


def _whole(cells: Cells) -> Cells:
    """As integers, if all are. A workbook holds even those as floats."""
    try:
        return cells.cast(pa.int64())
    except pa.ArrowInvalid:
        return cells


def _booleans(sheet: Sheet, column: str) -> Cells:
    cells = pc.utf8_lower(without_missing(sheet, column))
    true, false = (pc.is_in(cells, pa.array(words)) for words in ([*_TRUE, "1"], [*_FALSE, "0"]))
    known = pc.or_(true, false)
    if (position := first_true(pc.and_not(pc.is_valid(cells), known))) is not None:
        raise sheet.bad_cell(
            column, position, "is neither true nor false, in a column of booleans. Correct it."
        )
    return pc.if_else(known, true, None)


def _times(sheet: Sheet, column: str) -> Cells:
    if not is_text(sheet.table[column]):
        return sheet.table[column]
    cells = clock(sheet.with_cells(column, without_missing(sheet, column)), column)
    for kind in (pa.date32(), pa.timestamp("us"), pa.timestamp("us", "UTC")):
        try:
            return cells.cast(kind)
        except pa.ArrowInvalid:
            continue
    raise sheet.refuse(
        f"column {column} mixes days, periods or times with and without a zone. Spell them alike, "
        f'or read it with ak.sources.file(path, types={{"{column}": "text"}}).'
    )
