"""A module for each method of `Expr` that needs periods. Its `bind` takes that method's arguments."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

from asknown._query.bind.binder import Binder
from asknown._storage.state import StoreState


def binder_for(state: StoreState) -> Binder:
    """A binder that knows these datasets, and every operator in this folder."""
    return Binder(state.dataset, _bind_of)


@cache
def _bind_of(operator: str) -> Callable[..., Any]:
    return import_module(f"{__name__}.{operator}").bind
