"""Training sets from a recipe, and again from the manifest of an earlier output."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from asknown._model.expr import Expr
from asknown._model.nodes import datasets_of
from asknown._paths import local_path, store_beside
from asknown._storage.state import State
from asknown._time.parse import read_time
from asknown._training import provenance
from asknown._training.recipe import Recipe, parsed
from asknown.errors import InputError, StoreError
from asknown.sources._decisions import read_decisions
from asknown.store import Store
from asknown.training import TrainingSet
from asknown.view import View


def build(recipe: str | os.PathLike[str], *, memory_limit: int | str | None = None) -> TrainingSet:
    """The training set that a TOML file describes. Its expressions are parsed, never evaluated."""
    plan, folder = load_recipe(recipe)
    if plan.decisions is None:
        raise InputError(f"{recipe} has no [decisions]. Add them: a file; times; or start, end and every.")
    view = view_of(plan, folder, memory_limit)
    features, labels = parsed(plan.features), parsed(plan.labels)
    rule, decisions = plan.decisions, plan.decisions.listed()
    if rule.file is not None:
        decisions = decisions_in(
            folder / os.path.expanduser(rule.file), view, [*features.values(), *labels.values()]
        )
    elif rule.entities is not None:
        decisions = view.decisions(rule.entities, decisions, max_age=rule.max_age)
    return view.training_set(decisions, features, labels)


def rebuild(
    path: str | os.PathLike[str],
    *,
    store: str | os.PathLike[str] | Store | None = None,
    memory_limit: int | str | None = None,
) -> TrainingSet:
    """The training set in a Parquet output, from the dataset versions that it names, checked against its hash.

    `store` is where those versions are now, if the store has moved.
    """
    manifest, decisions = provenance.read(path)
    place = manifest.store if store is None else store
    opened = place if isinstance(place, Store) else Store(place, memory_limit=memory_limit)
    state = State.pinned(opened._log, manifest.datasets)
    if missing := [
        f"version {head.version} of {name!r}" for name, head in state.heads.items() if not head.stamp
    ]:
        raise StoreError(
            f"{path} needs {', '.join(missing)}, which {opened.path} lacks. Say which store has it."
        )
    view = View(
        state, None if manifest.cutoff is None else read_time(manifest.cutoff, "cutoff"), opened._budget
    )
    training = view.training_set(decisions, parsed(manifest.features), parsed(manifest.labels))
    if manifest.hindsight:
        training = training.with_hindsight()
    if training._fingerprint() != manifest.result_sha256:
        raise StoreError(
            f"The same versions now give another table than the one in {path}, which asknown "
            f"{manifest.asknown} built. Rebuild it with that release, on the same kind of processor."
        )
    return training


def load_recipe(path: str | os.PathLike[str]) -> tuple[Recipe, Path]:
    """With the folder that its paths start from."""
    file = local_path(path, "training.toml")
    return Recipe.load(file), file.parent


def view_of(recipe: Recipe, folder: Path, memory_limit: int | str | None = None) -> View:
    store = Store(store_beside(folder, recipe.store), memory_limit=memory_limit)
    return (store if recipe.tag is None else store.at(recipe.tag)).as_of(recipe.as_of)


def decisions_in(path: Any, view: View, expressions: Iterable[Expr], texts: Iterable[str] = ()) -> Any:
    """A file's table, with its keys at the types of the datasets that the expressions read.

    The columns named in `texts` are kept as they are written, even if they look like numbers.
    """
    described = [view.describe(name) for expression in expressions for name in datasets_of(expression.node)]
    key_types = {key: each.key_types[key] for each in described for key in each.spec.keys}
    return read_decisions(path, key_types, {"types": dict.fromkeys(texts, "text")})
