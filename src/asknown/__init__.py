"""A point-in-time label and feature store for data that is published late and revised later."""

import importlib
from typing import TYPE_CHECKING, Any

from asknown._version import __version__ as __version__
from asknown.errors import AsknownError, AsknownWarning, ConflictError, InputError, StoreError

if TYPE_CHECKING:
    from asknown import evaluate, plots, report, sources
    from asknown._ingest.report import IngestReport
    from asknown._model.choices import coalesce, max_horizontal, min_horizontal, when
    from asknown._model.expr import Expr, col
    from asknown._model.given import decided_at, given, key
    from asknown._model.grammar import parse
    from asknown.builds import build, rebuild
    from asknown.store import Store
    from asknown.training import TrainingSet
    from asknown.view import View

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

# Loaded on first use, so that `asknown --help` does not wait for pandas.
_HOMES = {
    "Expr": "_model.expr",
    "IngestReport": "_ingest.report",
    "Store": "store",
    "TrainingSet": "training",
    "View": "view",
    "build": "builds",
    "rebuild": "builds",
    "col": "_model.expr",
    "decided_at": "_model.given",
    "given": "_model.given",
    "key": "_model.given",
    "coalesce": "_model.choices",
    "max_horizontal": "_model.choices",
    "min_horizontal": "_model.choices",
    "when": "_model.choices",
    "parse": "_model.grammar",
}
_MODULES = ("evaluate", "plots", "report", "sources")


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"asknown.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'asknown' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"asknown.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
