"""A point-in-time label and feature store for data that is published late and revised later."""

from asknown._version import __version__ as __version__
from asknown.errors import AsknownError, AsknownWarning, ConflictError, InputError, StoreError

# These load on first use, so that `asknown --help` does not wait for pandas.
lazy from asknown import evaluate, plots, report, sources
lazy from asknown._ingest.report import IngestReport
lazy from asknown._model.choices import coalesce, max_horizontal, min_horizontal, when
lazy from asknown._model.expr import Expr, col
lazy from asknown._model.given import decided_at, given, key
lazy from asknown._model.grammar import parse
lazy from asknown.builds import build, rebuild
lazy from asknown.store import Store
lazy from asknown.training import TrainingSet
lazy from asknown.view import View

__all__ = [
    "AsknownError",
    "AsknownWarning",
    "ConflictError",
    "Expr",
    "IngestReport",
    "InputError",
    "Store",
    "StoreError",
    "TrainingSet",
    "View",
    "build",
    "coalesce",
    "col",
    "decided_at",
    "evaluate",
    "given",
    "key",
    "max_horizontal",
    "min_horizontal",
    "parse",
    "plots",
    "rebuild",
    "report",
    "sources",
    "when",
]
