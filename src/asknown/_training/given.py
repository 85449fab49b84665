"""The columns of the decisions that expressions use as terms."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from asknown._ingest.conversion import as_value
from asknown._model.batch import Batch
from asknown._model.given import OfDecision
from asknown._model.nodes import Node, datasets_of, walk
from asknown._query.cutoff import interpret
from asknown._query.fetch.column import ValueColumn
from asknown._query.stages.columns import as_term
from asknown._query.values import ARROW_TYPES, Typed, Values
from asknown._storage.columns import whole
from asknown._storage.log import unknown
from asknown._storage.state import StoreState
from asknown._training.decisions import DECIDED_AT, Decisions
from asknown.errors import InputError


@dataclass(frozen=True)
class GivenColumns:
    """Each is converted when a term first asks for its type."""

    decisions: Decisions
    state: StoreState
    expressions: Iterable[Node]
    """Their datasets say what a time with no zone means."""
    found: dict[str, Typed] = field(default_factory=dict)

    def __call__(self, name: str) -> str:
        """The type of this column."""
        if name not in self.found:
            self.found[name] = self._times() if name == DECIDED_AT else self._read(name)
        return self.found[name].type

    def supplied(self) -> dict[str, Values]:
        """The columns that were asked for, under the names of their terms."""
        return {str(OfDecision("given", name)): column.values for name, column in self.found.items()}

    def _times(self) -> Typed:
        datasets = {self.state.dataset(name) for node in self.expressions for name in datasets_of(node)}
        return as_term(interpret(self.decisions.times, datasets, DECIDED_AT), datasets)

    def _read(self, name: str) -> Typed:
        if (given := self.decisions.column(name)) is None:
            raise unknown("column", name, list(map(str, self.decisions.names)), "the decisions")
        try:
            column = given if isinstance(given, pa.ChunkedArray) else pa.array(given, from_pandas=True)
        except pa.ArrowException, OverflowError:
            raise InputError(f"Column {name!r} of the decisions mixes types. Give it one.") from None
        if pa.types.is_duration(column.type):
            return Typed(whole(column.cast(ARROW_TYPES["duration"], safe=False)), "duration")
        try:
            column, kind = as_value(column, name, Batch(pa.table({}), "The decisions"))
        except InputError:
            raise InputError(
                f"Column {name!r} of the decisions holds {column.type}. Convert it to floats, 64-bit integers, "
                "booleans, text, dates, durations, or timestamps with a zone."
            ) from None
        column = pa.chunked_array([whole(column).cast(ARROW_TYPES[kind or "text"])])
        return Typed(ValueColumn(column).take(np.arange(len(column))), kind or "text")


def check_given(features: Mapping[str, Node], labels: Mapping[str, Node]) -> None:
    """Refuses an outcome among the decisions that does not say when it was known, or that a feature reads."""
    outcomes: dict[str | None, str] = {}
    for name, node in labels.items():
        given = [part for part in walk(node) if isinstance(part, OfDecision) and part.column]
        outcomes |= {
            column: name for part in given if part.known_at for column in (part.column, part.known_at)
        }
        if node.shape != "label" and (given or not datasets_of(node)):
            raise InputError(
                f"Label {name!r} is {node}, which does not say when its outcome became known, so folds would "
                "train on it too early. Name the column that says so, as in "
                f"ak.given({given[0].column if given else 'outcome'!r}, known_at='confirmed_at')."
            )
    outcomes.pop(DECIDED_AT, None)
    for name, node in features.items() if outcomes else ():
        for part in walk(node):
            if isinstance(part, OfDecision) and part.column in outcomes:
                raise InputError(
                    f"Feature {name!r} reads {part}, which label {outcomes[part.column]!r} says was not known at "
                    "the decision. Leave it out of the features."
                )
