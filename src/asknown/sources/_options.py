"""What a user can say about a file that the file does not say itself."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict, get_args

from asknown.errors import InputError

CellType = Literal["float", "integer", "boolean", "text", "date", "timestamp"]

MOST_LAG_DAYS = 365

# strptime puts a date with no year in 1900, and ignores a week's number unless it has a weekday.
_DATE_FORMAT = re.compile(r"(?!.*%[UWV]).*%[Yy].*|(?=.*%[YyG]).*%[aAuw].*")


class Options(TypedDict, total=False):
    """Taken by every reader of files."""

    date_format: str
    """A `strptime` format for the dates that are not ISO, such as `%d/%m/%Y`."""
    decimal: Literal[".", ","]
    missing: Sequence[str]
    """More spellings of a missing value."""
    types: Mapping[str, CellType]
    sheet: str
    encoding: str
    short_rows: Literal["refuse", "pad"]
    """What to do with a row of delimited text that ends early."""


def checked(options: Options) -> Options:
    for name in options.keys() - Options.__annotations__.keys():
        raise InputError(
            f"{name}= is not an option of this reader. All take {', '.join(Options.__annotations__)}; "
            "keys=, released_at= and the like go to ingest."
        )
    require_choice("decimal", options.get("decimal", "."), (".", ","))
    require_choice("short_rows", options.get("short_rows", "refuse"), ("refuse", "pad"))
    if not isinstance(options.get("types", {}), Mapping):
        raise InputError('types= maps columns to their types. Write it like types={"grade": "text"}.')
    for kind in options.get("types", {}).values():
        require_choice("types", kind, get_args(CellType))
    if "date_format" in options and not _DATE_FORMAT.fullmatch(str(options["date_format"])):
        raise InputError(
            f"date_format={options['date_format']!r} needs a year, and a weekday beside any week's number. "
            'Write it like "%d/%m/%Y".'
        )
    if isinstance(options.get("missing"), str):
        raise InputError(f"missing= takes a list. Write missing=[{options['missing']!r}].")
    if not all(isinstance(marker, str) for marker in options.get("missing", ())):
        raise InputError(f"missing= takes text. Write missing={list(map(str, options['missing']))}.")
    return options


def require_choice(name: str, value: object, choices: Sequence[object]) -> None:
    if value not in choices:
        raise InputError(f"{name}= cannot be {value!r}. Use one of {', '.join(map(repr, choices))}.")


def check_lag(lag_days: int | None) -> None:
    if lag_days is not None and lag_days not in range(MOST_LAG_DAYS + 1):
        raise InputError(
            f"lag_days={lag_days!r} is not a whole number of days from 0 to {MOST_LAG_DAYS}. Give one."
        )
