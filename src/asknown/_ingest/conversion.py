"""Turns a source's columns into the few types that a store has. No digit is lost on the way."""

from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pyarrow.compute as pc

from asknown._model.batch import Batch, locate
from asknown._storage.columns import TEXT_TYPES, ArrowColumn, is_text, plain, whole
from asknown._storage.layout import ARROW_TYPES, TEXT_KEY
from asknown._time.times import TIMESTAMP
from asknown.errors import InputError

_FLOAT_DIGITS = 15  # a float keeps any decimal of this many digits
_TYPE_NAMES = {arrow_type: name for name, arrow_type in ARROW_TYPES.items()}


def as_key(column: ArrowColumn, what: str) -> ArrowColumn:
    """Gives integers or dictionary-encoded text. Dates, booleans and UUIDs become text."""
    kind = column.type
    if pa.types.is_dictionary(kind) and is_text(column) and not whole(column).dictionary.null_count:
        return column.cast(TEXT_KEY)
    column = _decoded(column)
    if (
        pa.types.is_timestamp(column.type)
        and not column.type.tz
        and (dates := _midnights(column)) is not None
    ):
        column = dates
    kind = column.type
    if kind in (*TEXT_TYPES, pa.bool_(), pa.null()) or pa.types.is_date(kind):
        return column.cast(pa.string()).dictionary_encode()
    if pa.types.is_floating(kind):
        exact = 2 ** {16: 11, 32: 24, 64: 53}[kind.bit_width]
        if (largest := pc.max(pc.abs(column.cast(pa.float64()))).as_py() or 0) >= exact:
            raise InputError(
                f"{what} holds floats such as {largest:.0f}, too large for a float to tell from its neighbours, "
                "so it may name another entity. Read the column again as text or integers (in pandas, dtype='Int64')."
            )
    try:
        if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
            return column.cast(pa.int64())
    except pa.ArrowInvalid:
        pass
    raise InputError(
        f"{what} holds {kind}. A key is text, a date, a boolean or a whole number of 64 bits; convert it."
    )


def as_value(
    column: ArrowColumn, name: str, batch: Batch, zone: str | None = None
) -> tuple[ArrowColumn, str | None]:
    """Gives the column and the name of its type. One that holds only nulls may have none."""
    column = _decoded(column)
    kind = column.type
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        column = (
            _from_decimals(column, name, batch) if pa.types.is_decimal(kind) else column.cast(pa.float64())
        )
        if pc.any(is_nan := pc.is_nan(column)).as_py():
            column = pc.if_else(is_nan, None, column)
    elif (target := _stored_type(kind)) is not None:
        column = cast(column, target, name, batch)
    elif pa.types.is_timestamp(kind) and (dates := _midnights(column)) is not None:
        column = dates
    elif (
        pa.types.is_timestamp(kind) and zone is not None
    ):  # A time that the clocks repeat is taken as the later.
        local = pc.assume_timezone(column, zone, ambiguous="latest", nonexistent="latest")
        column = cast(local, _stored_type(local.type), name, batch)
    else:
        fix = "Create the dataset with timezone=," if pa.types.is_timestamp(kind) else "Convert it,"
        raise InputError(
            f"{batch.origin}: column {name!r} holds {kind}. A value is a number, a boolean, text, a date or a "
            f"timestamp with a zone. {fix} or leave it out with drop={name!r}."
        )
    return column, _TYPE_NAMES.get(column.type)


def cast(column: ArrowColumn, target: pa.DataType, name: str, batch: Batch) -> ArrowColumn:
    if column.null_count == len(column):
        return pa.nulls(len(column), target)
    try:
        return column.cast(target, safe=target != TIMESTAMP)
    except pa.ArrowInvalid as error:
        raise InputError(
            f"{batch.origin}: column {name!r} would lose digits as {_TYPE_NAMES[target]} ({error}). "
            "Store it as text, in a column of its own."
        ) from None


def _decoded(column: ArrowColumn) -> ArrowColumn:
    """Takes off any dictionary encoding. UUIDs and the bins of `pd.cut` become text, as Python prints them."""
    kind = column.type
    if pa.types.is_dictionary(kind) and isinstance(kind.value_type, pa.BaseExtensionType):
        array = whole(column)
        return _decoded(array.dictionary).take(array.indices)
    if kind == pa.uuid():
        cells = whole(column).storage.to_pylist()
        return pa.array([cell and str(UUID(bytes=cell)) for cell in cells], pa.string())
    if getattr(kind, "extension_name", None) == "pandas.interval":
        return pa.array(whole(column).to_pandas().astype("string"), pa.string())
    return plain(column)


def _from_decimals(column: ArrowColumn, name: str, batch: Batch) -> ArrowColumn:
    """A decimal goes by way of its digits, which gives the nearest float. That must print as it does."""
    floats = column.cast(pa.string()).cast(pa.float64())
    if column.type.precision > _FLOAT_DIGITS:
        digits = pc.utf8_trim(pc.replace_substring(column.cast(pa.string()), ".", ""), "-0")
        for row in pc.indices_nonzero(pc.greater(pc.binary_length(digits), _FLOAT_DIGITS)).to_pylist():
            if Decimal(repr(floats[row].as_py())) != (exact := column[row].as_py()):
                raise InputError(
                    f"{locate(batch, row)}: column {name!r} would lose digits as float ({exact}). Convert "
                    "it to text or integers to keep them, or to floats if they do not matter."
                )
    return floats


def _stored_type(kind: pa.DataType) -> pa.DataType | None:
    if pa.types.is_integer(kind):
        return pa.int64()
    if kind in TEXT_TYPES:
        return pa.string()
    if pa.types.is_date(kind):
        return pa.date32()
    if pa.types.is_timestamp(kind) and kind.tz:
        return TIMESTAMP
    return kind if kind in (pa.bool_(), pa.null()) else None


def _midnights(timestamps: ArrowColumn) -> ArrowColumn | None:
    dates = timestamps.cast(pa.date32())
    return dates if pc.all(pc.equal(dates.cast(timestamps.type), timestamps), min_count=0).as_py() else None
