"""What an ingest did with each row."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from asknown._html import ShownAsText
from asknown._ingest.reconcile import Comparison
from asknown._ingest.statements import OMITTED, PLAIN
from asknown._wording import listing


@dataclass(frozen=True)
class IngestReport(ShownAsText):
    """What a batch did. Each of its rows is in exactly one of the counts from `new` to `overruled`.

    Examples:
        >>> report = store.ingest("sales", releases)
        >>> report.committed, report.unchanged
        (False, 9)
    """

    dataset: str
    """The dataset's name."""
    version: int
    """The version that holds the batch; after a dry run, the one it was compared with, or 0."""
    committed: bool
    """Whether a new version was made."""
    new: int = 0
    """Rows that gave a value to a period which had none."""
    revised: int = 0
    """Rows that changed a period's value."""
    withdrawn: int = 0
    """Rows that took a value away, and the `omitted` ones."""
    unchanged: int = 0
    """Rows that repeat the value which the dataset holds at their release."""
    empty: int = 0
    """Rows of nulls that had no value to take away."""
    duplicate: int = 0
    """Further copies of a row of the batch."""
    overruled: int = 0
    """Rows that lost a conflict, and so are not stored."""
    omitted: int = 0
    """Of the withdrawn, those that are no row of the batch, since a snapshot left them out."""
    columns_added: tuple[str, ...] = ()
    """The columns that an existing dataset gained."""
    columns_gone: tuple[str, ...] = ()
    """The columns that are null in these rows because the source lacks them."""

    @property
    def remarks(self) -> str:
        """What was out of the ordinary, to follow the usual counts."""
        counts = {"empty": self.empty, "duplicate": self.duplicate, "overruled": self.overruled}
        columns = {"added": self.columns_added, "gone": self.columns_gone}
        return "".join(
            [
                *(f", {count:,} {kind}" for kind, count in counts.items() if count),
                *(f"; columns {kind}: {listing(names)}" for kind, names in columns.items() if names),
            ]
        )

    def __str__(self) -> str:
        outcome = f"version {self.version}" if self.committed else "no commit"
        return (
            f"{self.dataset}: {self.new:,} new, {self.revised:,} revised, {self.withdrawn:,} withdrawn, "
            f"{self.unchanged:,} unchanged{self.remarks} ({outcome})"
        )


def count_rows(comparison: Comparison) -> Counter[str]:
    """The report's counts for one range of entities."""
    winners, news = comparison.winners, comparison.news
    rows = winners.rows
    had_value = winners.overrides | rows.follows(rows.live)
    no_news = ~news & (rows.origin >= PLAIN) & (rows.origin != OMITTED)
    kinds = {
        "new": news & rows.live & ~had_value,
        "revised": news & rows.live & had_value,
        "withdrawn": news & ~rows.live,
        "unchanged": no_news & rows.live,
        "empty": no_news & ~rows.live,
        "omitted": news & (rows.origin == OMITTED),
    }
    counts = {kind: int(np.count_nonzero(marks)) for kind, marks in kinds.items()}
    return Counter(counts | {"overruled": winners.overruled, "duplicate": winners.duplicate})
