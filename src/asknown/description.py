"""What a dataset is, what it covers, and what was assumed in loading it."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from asknown import _html
from asknown._model.manifest import Derivation
from asknown._model.spec import Spec
from asknown._query.fetch import tables
from asknown._query.fetch.cells import Cells
from asknown._query.fetch.scan import Scan
from asknown._query.values import time_type, to_pandas
from asknown._storage.budget import Budget
from asknown._storage.dataset import Dataset
from asknown._text import iso

_COVERAGE = ("entities", "rows", "vintages", "first_period", "last_period", "first_release", "last_release")
_OVERVIEW = [
    *("name", "frequency", "keys", "columns", "rows", "vintages"),
    *("first_period", "last_period", "last_release", "assumptions"),
]


class _Coverage(NamedTuple):
    entities: int
    rows: int
    observed: list[int]


class Description:
    """One dataset, counting only what was published by the view's cutoff.

    Examples:
        >>> described = store.as_of("2024-03-31").describe("sales")
        >>> described.entities, described.vintages, described.last_period
        (2, 2, Timestamp('2024-02-01 00:00:00'))
    """

    def __init__(self, dataset: Dataset, time: int, budget: Budget) -> None:
        self._dataset, self._time, self._budget = dataset, time, budget
        manifest = dataset.manifest
        self.name: str = manifest.name
        """The dataset's name."""
        self.version: int = manifest.version
        """The commit that the view reads."""
        self.spec: Spec = manifest.spec
        """What the first ingest fixed, such as `keys`, `frequency`, `dated_by` and `timezone`."""
        self.snapshot: bool | str = manifest.default_snapshot or False
        """The `snapshot=` that the dataset remembers."""
        self.key_types: dict[str, str] = dict(manifest.key_types)
        """Each key's type, by name."""
        self.columns: dict[str, str] = dict(manifest.columns)
        """Each value column's type, by name."""
        self.derivation: Derivation | None = manifest.derivation
        """The function and inputs of a derived dataset, or None."""
        self.assumptions: tuple[str, ...] = manifest.assumptions
        """What you or a reader assumed of its release times, in sentences."""

    @property
    def entities(self) -> int:
        """How many entities have had a value."""
        return self._coverage.entities

    @property
    def rows(self) -> int:
        """Stored rows: every release of every period, less what snapshots merely repeat."""
        return self._coverage.rows

    @property
    def vintages(self) -> int:
        """Distinct release times."""
        return int(np.searchsorted(self._dataset.releases, self._time, "right"))

    @property
    def first_period(self) -> pd.Timestamp | None:
        """The oldest period that has had a value."""
        return self._timestamp(min(self._coverage.observed, default=None), self.spec.observed_by)

    @property
    def last_period(self) -> pd.Timestamp | None:
        """The newest period that has had a value."""
        return self._timestamp(max(self._coverage.observed, default=None), self.spec.observed_by)

    @property
    def first_release(self) -> pd.Timestamp | None:
        """When the archive starts."""
        edges = self._dataset.release_range
        return self._timestamp(edges[0] if edges and edges[0] <= self._time else None, self.spec.dated_by)

    @property
    def last_release(self) -> pd.Timestamp | None:
        """The newest release by the cutoff."""
        edges = self._dataset.release_range
        if edges is None or edges[0] > self._time:
            return None
        last = edges[1] if edges[1] <= self._time else self._dataset.releases[self.vintages - 1]
        return self._timestamp(int(last), self.spec.dated_by)

    def to_dict(self) -> dict[str, Any]:
        """Gives the whole description as a dict.

        Examples:
            >>> store.describe("sales").to_dict()["columns"]
            {'units': 'integer'}
        """
        return {
            "name": self.name,
            "version": self.version,
            **self._settings,
            "columns": self.columns,
            **{name: getattr(self, name) for name in _COVERAGE},
            "assumptions": list(self.assumptions),
            **({"derived": self.derivation.summary()} if self.derivation else {}),
        }

    def _repr_html_(self) -> str:
        known = {name: fact for name, fact in self.to_dict().items() if fact not in (None, [], {})}
        return _html.facts(pd.Series(known))

    def __repr__(self) -> str:
        spec = self.spec
        dating = [spec.dated_by, spec.timezone, f"out at {spec.release_time}" if spec.release_time else None]
        columns = [f"{name} ({kind})" for name, kind in self.columns.items()]
        ids = " and ".join(spec.event_ids)
        lines = [
            ("frequency", spec.frequency),
            ("dated by", ", ".join(filter(None, dating))),
            ("keys", spec.keys and f"{', '.join(spec.keys)} ({self.entities:,} entities)"),
            ("events", ids and f"by {ids}, since {spec.since}, within {spec.reported_within}"),
            ("columns", _abridged(columns)),
            ("snapshot", self.snapshot),
            ("derived", self.derivation and self.derivation.summary()),
            ("periods", _between(self.first_period, self.last_period)),
            ("releases", _between(self.first_release, self.last_release)),
            ("holds", f"{self.rows:,} rows in {self.vintages:,} vintages"),
            *(("assumes", assumption) for assumption in self.assumptions),
        ]
        return "\n".join([f"{self.name} (version {self.version})", *(f"  {k:<10}{v}" for k, v in lines if v)])

    @property
    def _settings(self) -> dict[str, Any]:
        """The part of the spec that `ingest` takes as options."""
        return self.spec.model_dump(mode="json", exclude={"observed_by", "inferred_from"})

    @cached_property
    def _coverage(self) -> _Coverage:
        def count(cells: Cells) -> _Coverage:
            published = cells.release <= self._time
            observed = cells.observed_of_row[published & cells.has_value(None)[:-1]]
            edges = [int(observed.min()), int(observed.max())] if len(observed) else []
            return _Coverage(
                int((tables.first_valued(cells) <= self._time).sum()), int(published.sum()), edges
            )

        entities, rows, observed = zip(*Scan(self._dataset, self._budget).map(count), strict=True)
        return _Coverage(sum(entities), sum(rows), [edge for edges in observed for edge in edges])

    @staticmethod
    def _timestamp(value: int | None, dating: str | None) -> pd.Timestamp | None:
        if value is None or dating is None:
            return None
        return pd.Timestamp(to_pandas(np.array([value]), time_type(dating))[0])


class Catalog(dict[str, Description]):
    """Every dataset's description, by name.

    Examples:
        >>> store.describe()["sales"].rows
        9
    """

    def to_pandas(self) -> pd.DataFrame:
        """Gives a row for each dataset.

        Examples:
            >>> store.describe().to_pandas()[["name", "frequency", "vintages"]]
                   name frequency vintages
            0  payments    events        4
            1     sales         M        4
            2        uk         Q       90
        """
        return pd.DataFrame([description.to_dict() for description in self.values()], dtype=object)

    def _repr_html_(self) -> str:
        return _html.table(self.to_pandas()[_OVERVIEW]) if self else _html.paragraph("No datasets.")

    def __repr__(self) -> str:
        return "\n\n".join(map(repr, self.values())) or "No datasets."


def outline(datasets: Iterable[Dataset]) -> str:
    """An HTML table of what the datasets' manifests say, for which no data is read."""
    rows = [
        (m.name, m.spec.frequency, m.spec.dated_by, m.spec.keys, _abridged(list(m.columns)), m.assumptions)
        for m in (dataset.manifest for dataset in datasets)
    ]
    names = ["dataset", "frequency", "dated by", "keys", "columns", "assumptions"]
    hint = "describe() adds their periods, vintages and sizes."
    return (
        _html.table(pd.DataFrame(rows, columns=names)) + _html.paragraph(hint)
        if rows
        else _html.paragraph("No datasets.")
    )


def _abridged(names: list[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _between(first: pd.Timestamp | None, last: pd.Timestamp | None) -> str | None:
    if first is None or last is None:
        return None
    return f"{iso(first)} to {iso(last)}"
