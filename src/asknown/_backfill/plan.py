"""The plan: which source feeds which dataset."""

import datetime as dt
import os
import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from asknown import sources
from asknown._model.batch import Source
from asknown._model.spec import Model
from asknown._paths import store_beside
from asknown._per_vintage.derive import SPEC_OPTIONS
from asknown._toml import read_toml
from asknown.errors import InputError
from asknown.sources._databases import holds_password
from asknown.sources._fred_client import BASE_URL
from asknown.sources._versions import History

_SERVICES = ("fred", "sql", "delta", "git")
READERS = tuple(
    name for name in sources.__all__ if name not in (*_SERVICES, "fred_md_transforms", "uk_outturns")
)
_SECRET = re.compile(r"(?i).*(key|password|pwd|secret|token)")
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
    """Files, folders or globs, relative to the plan. With git, one file of the repository."""
    sql: str | None = None
    """A database: postgresql://user@host/name, sqlite:///file or duckdb:///file. The password is in PGPASSWORD."""
    query: str | None = None
    """One SELECT statement: for the database at sql, or to derive the dataset from its inputs."""
    inputs: list[str] | None = None
    """The datasets from which query derives this one, inside each of their vintages."""
    delta: str | None = None
    """The folder or URL of a Delta table, each of whose versions is loaded."""
    git: str | None = None
    """The folder of a repository, in which each version of the file at path is loaded."""
    reader: Literal[READERS] = "file"  # type: ignore[valid-type]
    """A reader of `ak.sources`. The default recognises each file's layout."""
    options: dict[str, Any] = Field(default_factory=dict)
    """The reader's options, and those of `ak.sources.delta` or `ak.sources.git`."""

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
        given = [self.fred is not None, self.path, self.sql, self.delta, self.inputs, self.reader == "nber"]
        if sum(map(bool, given)) != 1:
            raise InputError(
                'give exactly one of fred = "SERIES", path = "FILES", sql = "URL", delta = "FOLDER", '
                'inputs = ["DATASET"] and reader = "nber".'
            )
        if self.inputs:
            return self._check_derived()
        if bool(self.sql) != bool(self.query):
            raise InputError('sql = "URL" and query = "SELECT ..." go together. Give both.')
        if self.git and not isinstance(self.path, str):
            raise InputError('git needs one file of the repository. Name it with path = "FILE".')
        if self.delta and self.reader != "file":
            raise InputError("reader does not go with delta, whose layout is recognised. Remove it.")
        if self.delta or self.git:
            self.history(Path())
        elif self.fred is None:
            self.source(sources.sql(self.sql, self.query) if self.sql and self.query else [])
        if self.fred is None:
            return self
        sources.fred(self.fred, since=self.since)
        for name in sorted(
            self.model_fields_set & {"reader", "options", "keys", "released_at", "delay", "snapshot"}
        ):
            raise InputError(
                f"{name} does not go with fred, which is one series with its own dates. Remove it."
            )
        return self

    def _check_derived(self) -> Self:
        if not self.query:
            raise InputError('inputs = [...] and query = "SELECT ..." go together. Give both.')
        for name in sorted(self.model_fields_set - {"inputs", "query", "on_conflict", "late", *SPEC_OPTIONS}):
            raise InputError(
                f"{name} does not go with inputs, since the query makes each vintage. Remove it."
            )
        return self

    def source(self, rows: Any) -> Source:
        """The reader, on some files or a query. Making a source reads nothing, but checks its options."""
        return self._with_options(getattr(sources, self.reader), *([] if self.reader == "nber" else [rows]))

    def history(self, folder: Path) -> History:
        """For an entry with delta or git."""
        place = self.delta or self.git or ""
        where = place if "://" in place else folder / Path(place).expanduser()
        if self.delta:
            return self._with_options(sources.delta, where)
        return self._with_options(
            partial(sources.git, reader=getattr(sources, self.reader)), where, self.path
        )

    def _with_options(self, reader: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return reader(*arguments, **self.options)
        except TypeError as error:
            raise InputError(f"options {list(self.options)} do not suit the reader: {error}.") from None

    def rules(self, *leaving_out: str) -> str:
        """The instructions that settle what the source's rows become."""
        return self.model_dump_json(exclude={"on_conflict", *leaving_out})

    def arguments(self) -> dict[str, Any]:
        """For `Store.ingest`, or `Store.derive`."""
        source = {*_SERVICES, "query", "path", "reader", "options", *(["since"] if self.fred else [])}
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


def _refuse_secrets(table: Any, what: str) -> None:
    for name, value in table.items() if isinstance(table, Mapping) else ():
        is_url = isinstance(value, str) and re.match(r"[\w+]+://", value)
        if _SECRET.fullmatch(str(name)) or (is_url and holds_password(value)):
            raise InputError(
                f"{what}: a plan holds no key or password, so take it out of {name}. Put it in the environment, "
                "as FRED_API_KEY, PGPASSWORD or AWS_SECRET_ACCESS_KEY. For entities, write keys = [...]."
            )
        if name in ("options", "storage_options"):
            _refuse_secrets(value, what)


def _checked(values: Mapping[str, Any], what: str) -> Plan:
    datasets = values.get("datasets")
    entries = datasets if isinstance(datasets, Mapping) else {}
    # Checked first, because the message about an unknown field would repeat the secret.
    for table in (values, values.get("fred"), *entries.values()):
        _refuse_secrets(table, what)
    for name, entry in entries.items():
        Entry.checked(entry, f"{what}, datasets.{name}")
    return Plan.checked(values, what)
