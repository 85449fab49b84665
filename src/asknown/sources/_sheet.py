"""Cells under a header: what every kind of file becomes before its layout is read."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asknown._model.batch import Batch, Request
from asknown._wording import listing
from asknown.errors import InputError
from asknown.sources._options import Options

type Cells = pa.ChunkedArray

PERIOD_HEADERS = ("observed_at", "observation_date", "period_start_date", "date", "period")
_OUR_NAMES = ("observed_at", "released_at", "value")
_FEW_MARKERS = 3


@lru_cache(4096)
def plain(name: str) -> str:
    """A column's name without the case and spacing that people vary."""
    return re.sub(r"[\s_]+", "_", name.strip()).casefold()


@dataclass(frozen=True)
class Sheet:
    request: Request
    options: Options
    origin: str = "the table"
    path: Path | None = None
    table: pa.Table = field(default_factory=lambda: pa.table({}))
    """Under the source's own column names."""
    typed: bool = True
    """False where the types are still to be worked out, as in a CSV file."""
    rows: np.ndarray | Sequence[int] | None = None
    """Each row's number as the user sees it. None where they simply count from 1."""
    name_row: Callable[[int], str] = "row {}".format
    """Puts such a number in words."""
    is_partition: bool = False
    """Whether it lies in a folder such as `as_of=2025-01-08/`, and so is part of a larger table."""
    delimiter: str | None = None
    notes: str = ""
    """Titles above the header, and a README that came with the file."""
    envelope: Mapping[str, Any] = field(default_factory=dict)
    """The JSON object around the rows."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """What the source states of its spec, which outranks what a layout supposes."""
    assumptions: tuple[str, ...] = ()
    memo: dict[str, Any] = field(default_factory=dict)
    """What has been learned from the whole sheet, so that it is worked out once."""
    shared: dict[str, Any] = field(default_factory=dict)
    """What the earlier files of the same source have shown."""

    def __post_init__(self) -> None:
        for name, count in Counter(self.columns).items():
            if count > 1:
                raise self.refuse(f"{count} columns are named {name!r}. Give each its own name.")

    @cached_property
    def columns(self) -> list[str]:
        return self.table.column_names

    def find(self, *names: str) -> str | None:
        """The column with the first of these names, as written or as renamed."""
        return next((self._by_name[name] for name in names if name in self._by_name), None)

    def require(self, *names: str) -> str:
        if (column := self.find(*names)) is None:
            raise self.refuse(
                f"this layout needs a column named {' or '.join(names)}, and the columns are "
                f"{listing(self.columns)}. Check the file, or say which it is with rename=."
            )
        return column

    def our_name(self, column: str) -> str:
        """What a column is called in the dataset."""
        return self._known.get(column) or self._spellings.get(plain(column), column)

    def with_plain_names(self) -> Sheet:
        """For a publisher whose headers are all lower case, however this copy spells them."""
        names = [
            plain(name) if self.our_name(name) == name and name not in self._known else name
            for name in self.columns
        ]
        return replace(self, table=self.table.rename_columns(names))

    def declared_type(self, column: str) -> str | None:
        name = self.our_name(column)
        given = {plain(key): kind for key, kind in self.options.get("types", {}).items()}
        return given.get(plain(name)) or given.get(plain(column)) or self.request.types.get(name)

    @property
    def where(self) -> Callable[[int], str]:
        """Names a row. It outlives the sheet in a batch, so it must not hold on to the cells."""
        rows, name_row = self.rows, self.name_row
        return lambda position: name_row(position + 1 if rows is None else rows[position])

    def keep(self, mask: Any) -> Sheet:
        mask = np.asarray(mask)
        rows = np.arange(len(mask)) + 1 if self.rows is None else np.asarray(self.rows)
        return replace(self, table=self.table.filter(mask), rows=rows[mask])

    def with_cells(self, column: str, cells: Cells) -> Sheet:
        return replace(self, table=self.table.set_column(self.columns.index(column), column, cells))

    def batch(
        self, columns: Mapping[str, Any], *, defaults: Mapping[str, Any] | None = None, **facts: Any
    ) -> Batch:
        facts.setdefault("locate", self.where)
        facts["assumptions"] = (*self.assumptions, *facts.get("assumptions", ()))
        return Batch(
            pa.table(dict(columns)), self.origin, defaults={**(defaults or {}), **self.defaults}, **facts
        )

    def refuse(self, problem: str) -> InputError:
        return InputError(f"Cannot read {self.origin}: {problem}")

    def bad_cell(self, column: str, position: int, problem: str) -> InputError:
        value = self.table[column][position].as_py()
        shown = "an empty cell" if value is None else repr(value)[:80]
        return InputError(f"{self.origin}, {self.where(position)}, column {column}: {shown} {problem}")

    @cached_property
    def _by_name(self) -> dict[str, str]:
        written = {plain(column): column for column in reversed(self.columns)}
        return written | {plain(self.our_name(column)): column for column in reversed(self.columns)}

    @cached_property
    def _known(self) -> dict[str, str]:
        """The names that the user or the dataset has given, and what each becomes."""
        request = self.request
        return {name: name for name in (*_OUR_NAMES, *request.types, *(request.keys or ()))} | dict(
            request.rename
        )

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {plain(name): ours for name, ours in self._known.items() if name not in self.columns}


def first_true(mask: Cells) -> int | None:
    position = pc.index(mask, True).as_py()
    return None if position < 0 else position


def blank_out(cells: Cells, markers: Sequence[str]) -> Cells:
    if cells.type == pa.string():
        # Hashing every cell is slow, and a column of digits can hold no marker that has a letter.
        highest = max((part.view(np.uint8).max(initial=0) for part in text_bytes(cells)), default=0)
        markers = [marker for marker in markers if max(marker.encode(), default=0) <= highest]
        if len(markers) <= _FEW_MARKERS and not any(pc.any(pc.equal(cells, m)).as_py() for m in markers):
            return cells
    marked = pc.is_in(cells, pa.array(markers, pa.string()))
    return pc.if_else(marked, None, cells) if pc.any(marked).as_py() else cells


def text_codes(cells: Cells) -> pa.DictionaryArray:
    """The cells as text, with each distinct one listed once, in order of appearance."""
    if not pa.types.is_dictionary(cells.type):
        return cells.cast(pa.string()).dictionary_encode().combine_chunks()
    given = cells.combine_chunks()
    used = given.indices.dictionary_encode()
    words = given.dictionary.cast(pa.string()).take(used.dictionary).dictionary_encode()
    return words.take(used.indices)


def text_bytes(cells: Cells) -> Iterator[np.ndarray]:
    """The bytes behind a column of plain text, and maybe more: a quick way to rule a character out."""
    return (np.frombuffer(chunk.buffers()[2] or b"", np.int8) for chunk in cells.chunks)
