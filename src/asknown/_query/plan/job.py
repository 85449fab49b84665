"""What a query asks for: its outputs, the columns that they read, and how far it may read."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from asknown._query.cutoff import Cutoff
from asknown._query.evaluate.terms import Block, Term
from asknown._query.evaluate.vetting import looked_ahead_in, vet
from asknown._query.fetch import loading
from asknown._query.fetch.readings import Selection, sources_of
from asknown._query.values import RunLength, Values, blank, is_null
from asknown._storage.budget import Budget
from asknown._storage.cache import Cache
from asknown._storage.dataset import Dataset
from asknown._storage.sizes import CELL_BYTES


@dataclass(frozen=True)
class Output:
    term: Term
    part: Literal["value", "label", "known", "resolved"] = "value"
    """Which column of the term this is.

    `value` is the term as it is, and `label` is null while the term is pending. `known` is the time since which
    the label has stood, and is null where the label is. `resolved` is the same, but has a time for a gap too.
    """
    is_vetted: bool = True
    """Whether a label that would be biased is refused."""
    part_of: frozenset[Dataset] = frozenset()
    """If it is read for each peer of a vetted label, the datasets in which that label looks ahead."""

    @cached_property
    def ahead(self) -> frozenset[Dataset]:
        """The datasets in which it must not mix vintages."""
        is_label = self.part == "label" and self.is_vetted
        return self.part_of | looked_ahead_in(self.term) if is_label else self.part_of

    @property
    def type(self) -> str:
        if self.part in ("value", "label"):
            return self.term.type
        return "timestamp" if self.term.by_instant else "date"

    def evaluate(self, block: Block) -> Values:
        return self.encoded(block).decoded()

    def encoded(self, block: Block) -> RunLength:
        if self.part == "value":
            if self.ahead:
                vet(self.term, block, self.term.encoded(block), self.ahead)
            return self.term.encoded(block)
        (values, runs), known = block.remembered((self.term, "label"), lambda: self.term.encoded_label(block))
        if self.part == "label":
            label = RunLength(blank(values, known == np.inf), runs)
            if self.is_vetted or self.ahead:
                vet(self.term, block, label, self.ahead)
            return label
        return RunLength(blank(known, np.isinf(known) | (is_null(values) & (self.part == "known"))), runs)


@dataclass(frozen=True)
class Job:
    outputs: Mapping[str, Output]
    columns: Mapping[Dataset, set[str] | None]
    cutoff: Cutoff
    budget: Budget
    preparations: tuple[Callable[[], object], ...] = ()
    """These run before the tasks, and find the facts about whole datasets that the tasks need."""
    hindsight: bool = False
    resident: Cache | None = None
    """If the job is run for one entity after another, this keeps the row groups that they lie in."""

    @cached_property
    def sources(self) -> list[Selection]:
        return list(
            dict.fromkeys(source for output in self.outputs.values() for source in output.term.sources)
        )

    @cached_property
    def floats(self) -> list[str]:
        """The names of the outputs of type float."""
        return [name for name, output in self.outputs.items() if output.type == "float"]

    @cached_property
    def row_bytes(self) -> int:
        """About how much memory one row's answers take. Text counts as much as the stored row that it comes from."""
        texts = sources_of(output.term for output in self.outputs.values() if output.type == "text")
        widths = (source.dataset.files.width(self.columns[source.dataset]) for source in texts)
        return CELL_BYTES * (len(self.outputs) + sum(widths))

    def with_extensions(self, dataset: Dataset) -> set[str] | None:
        """Gives the value columns that the outputs read of a dataset, themselves or through its extensions."""
        own, read = self.columns[dataset], {source.dataset for source in self.sources}
        more = (
            each.base_columns for each in read if isinstance(each, loading.Extension) and each.base is dataset
        )
        return None if own is None else own.union(*more)

    def is_small(self, dataset: Dataset) -> bool:
        return loading.is_small(dataset, self.columns[dataset], self.budget)

    def grouped(self, key: Callable[[Term], Hashable]) -> Iterable[list[str]]:
        """Groups the outputs' names by this key of their terms."""
        groups: dict[Hashable, list[str]] = {}
        for name, output in self.outputs.items():
            groups.setdefault(key(output.term), []).append(name)
        return groups.values()
