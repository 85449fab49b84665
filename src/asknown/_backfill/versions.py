"""The versions of a Delta table or of a file in git that a dataset lacks."""

from itertools import takewhile

from asknown._backfill.target import Target
from asknown._model.batch import Source
from asknown.sources._versions import History, Version


def newer_versions(store: Target, name: str, history: History) -> Source | None:
    """Those after the newest that is stored. The ledger has no say, as older ones may be vacuumed by now."""

    def is_new(version: Version) -> bool:
        return store.as_of(version.released).describe(name).last_release != version.released

    newer = list(takewhile(is_new, reversed(history.versions())))[::-1]
    return History(lambda: newer) if newer else None
