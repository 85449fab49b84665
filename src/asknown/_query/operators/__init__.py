"""A module for each method of `Expr` that needs periods. Its `bind` takes that method's arguments."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

from asknown._query.stages.binder import StagingBinder
from asknown._storage.state import StoreState


def binder_for(state: StoreState, given: Callable[[str], str] | None = None) -> StagingBinder:
    """A binder that knows these datasets, and every operator in this folder.

    Where there are decisions, `given` finds the type of one of their columns.
    """
    return StagingBinder(state.dataset, _bind_of, given)


@cache
def _bind_of(operator: str) -> Callable[..., Any]:
    return import_module(f"{__name__}.{operator}").bind
