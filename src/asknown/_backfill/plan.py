"""The plan: which source feeds which dataset."""

from __future__ import annotations

import datetime as dt
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from asknown import sources
from asknown._model.batch import Source
from asknown._model.spec import Model
from asknown._paths import store_beside
from asknown._toml import read_toml
from asknown.errors import InputError
from asknown.sources._fred_client import BASE_URL

_READERS = tuple(
    name for name in sources.__all__ if name not in ("fred", "fred_md_transforms", "uk_outturns")
)
Time = str | dt.datetime | dt.date


class Fred(Model):
    """How to reach the FRED API. The key is never in a plan: it is read from FRED_API_KEY."""

    base_url: str = Field(default=BASE_URL, pattern="^https?://")
    retries: int = Field(default=4, ge=0, le=10)
    backoff: float = Field(default=1.0, ge=0, le=60)
    """Seconds before the first retry. Each later one waits twice as long."""


class Entry(Model):
    """One dataset's source, and the arguments of its ingest."""

    fred: str | None = None
    """A FRED series id."""
    since: Time | None = None
    """With fred, the first vintage to fetch. With event_id, the day on which the log begins."""
    path: str | list[str] | None = None
    """Files, folders or globs, relative to the plan."""
    reader: Literal[_READERS] = "file"  # type: ignore[valid-type]
    """A reader of `ak.sources`. The default recognises each file's layout."""
    options: dict[str, Any] = Field(default_factory=dict)
    """The reader's options."""

    keys: list[str] | None = None
    frequency: str | None = None
    dated_by: Literal["day", "instant"] | None = None
    timezone: str | None = None
    release_time: dt.time | None = None
    rename: dict[str, str] | None = None
    columns: list[str] | None = None
    """The value columns to load, if not all."""
    drop: list[str] | None = None
    """The columns to leave out."""
    released_at: Time | dict[str, Time] | None = None
    """One release for every file, or a table from file name to release."""
    delay: str | None = None
    snapshot: bool | Literal["entity", "dataset"] | None = None
    on_conflict: Literal["refuse", "last"] = "refuse"
    event_id: str | list[str] | None = None
    reported_within: str | None = None
    late: Literal["refuse", "accept"] = "refuse"
    in_advance: bool = False
    shrinks: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if [self.fred is not None, bool(self.path), self.reader == "nber"].count(True) != 1:
            raise InputError('give exactly one of fred = "SERIES", path = "FILES" and reader = "nber".')
        if self.fred is None:
            self.source([])
            return self
        sources.fred(self.fred, since=self.since)
        for name in sorted(
            self.model_fields_set & {"reader", "options", "keys", "released_at", "delay", "snapshot"}
        ):
            raise InputError(
                f"{name} does not go with fred, which is one series with its own dates. Remove it."
            )
        return self

    def source(self, files: Any) -> Source:
        """For an entry that is not FRED's. Making a source reads nothing, but checks its options."""
        try:
            return getattr(sources, self.reader)(*([files] if self.path else []), **self.options)
        except TypeError as error:
            raise InputError(f"options {self.options} do not suit the reader: {error}.") from None

    def arguments(self) -> dict[str, Any]:
        """For `Store.ingest`."""
        source = {"fred", "path", "reader", "options", *(["since"] if self.fred else [])}
        return self.model_dump(exclude_defaults=True, exclude=source)


class Plan(Model):
    """A sources.toml."""

    store: str | None = None
    """The store that `asknown backfill` fills, relative to the plan, unless it is given another."""
    fred: Fred = Field(default_factory=Fred)
    datasets: dict[str, Entry] = Field(min_length=1)


def load(plan: Plan | Mapping[str, Any] | str | os.PathLike[str]) -> tuple[Plan, Path]:
    """The checked plan, and the folder that its paths start from."""
    if isinstance(plan, Plan):
        return plan, Path()
    if isinstance(plan, Mapping):
        return _checked(plan, "The plan"), Path()
    path = Path(plan).expanduser()
    return _checked(read_toml(path), str(path)), path.parent


def store_of(path: str | os.PathLike[str]) -> str:
    plan, folder = load(path)
    if plan.store is None:
        raise InputError(f'{path} names no store. Start it with store = "macro.store", or give --store.')
    return store_beside(folder, plan.store)


def _checked(values: Mapping[str, Any], what: str) -> Plan:
    datasets = values.get("datasets")
    entries = datasets if isinstance(datasets, Mapping) else {}
    # Checked first, because the message about an unknown field would repeat the key.
    for table in (values, values.get("fred"), *entries.values()):
        if isinstance(table, Mapping) and any(str(name).lower().endswith("key") for name in table):
            raise InputError(
                f"{what}: a plan has no key or api_key. Use FRED_API_KEY, or keys = [...] for entities."
            )
    for name, entry in entries.items():
        Entry.checked(entry, f"{what}, datasets.{name}")
    return Plan.checked(values, what)
