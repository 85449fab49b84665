"""Training sets from a recipe, and again from the manifest of an earlier output."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from asknown._model.expr import Expr
from asknown._model.functions import Function, FunctionName, find
from asknown._model.given import OfDecision
from asknown._model.grammar import parse
from asknown._model.nodes import Column, datasets_of, walk
from asknown._paths import local_path, store_beside
from asknown._query.cutoff import EVERYTHING, Cutoff
from asknown._series import binder_of
from asknown._storage.state import StoreState
from asknown._time.parse import read_time
from asknown._training import provenance
from asknown._training.comparison import first_difference
from asknown._training.recipe import Recipe, parsed
from asknown._wording import listing
from asknown.audit import Audit
from asknown.errors import InputError, StoreError
from asknown.sources._decisions import read_decisions
from asknown.store import Store
from asknown.training import TrainingSet
from asknown.view import View


def build(recipe: str | os.PathLike[str], *, memory_limit: int | str | None = None) -> TrainingSet:
    """Gives the training set that a recipe describes. Its expressions are parsed, never evaluated.

    Args:
        recipe: The path of a TOML file.
        memory_limit: As for `Store`.

    Examples:
        >>> from pathlib import Path
        >>> _ = Path("training.toml").write_text('''
        ... store = "reference.store"
        ... decisions = { times = [2024-03-10], entities = "sales" }
        ... features = { units = 'ak.col("sales")' }
        ... ''')
        >>> ak.build("training.toml").to_pandas()
          decided_at   shop  units
        0 2024-03-10  north     20
        1 2024-03-10  south      6
    """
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
        where = parsed({"where": rule.where})["where"] if rule.where else None
        decisions = view.decisions(rule.entities, decisions, max_age=rule.max_age, where=where)
    return view.training_set(decisions, features, labels)


def rebuild(
    path: str | os.PathLike[str],
    *,
    store: str | os.PathLike[str] | Store | None = None,
    memory_limit: int | str | None = None,
    functions: Iterable[Callable[..., Any]] = (),
) -> TrainingSet:
    """Builds the training set in a Parquet output again, and checks it against the file's values.

    Floats may differ by rounding. Any other difference raises a `StoreError` that names the first such cell.

    Args:
        path: A file that `to_parquet` wrote. It names the dataset versions to read.
        store: Where those versions are now, if the store has moved.
        memory_limit: As for `Store`.
        functions: Those that its expressions gave to `transform`. The file names them, and never holds one.

    Examples:
        >>> training.to_parquet("training.parquet")
        >>> ak.rebuild("training.parquet")
        <TrainingSet: 32 decisions, features ['growth'], labels ['next', 'falls']>
    """
    given = Function.each(functions)
    with provenance.opened(path) as (manifest, decisions, file):
        view = _pinned_view(path, manifest, store, memory_limit)
        calls = {name: [find(each, given).call for each in used] for name, used in manifest.functions.items()}
        try:
            features, labels = (
                {name: parse(text, calls.get(name, ())) for name, text in texts.items()}
                for texts in (manifest.features, manifest.labels)
            )
            training = view.training_set(decisions, features, labels)
            if manifest.hindsight:
                training = training.with_hindsight()
            difference = first_difference(file, training._tables(None)[1], manifest.outputs)
        except InputError as error:
            if manifest.rules == provenance.RULES:
                raise
            raise StoreError(f"What {path} holds is now refused. {_cause(manifest)}\n{error}") from error
    if difference is not None:
        row, column, *values = difference
        stored, rebuilt = ("null" if value is None else f"{value!s:.80}" for value in values)
        raise StoreError(
            f"The same versions now give another table than the one in {path}. In row {row} (counting from "
            f"0), {column!r} is {stored} in the file and {rebuilt} now. "
            + (_functions_as_cause(manifest.functions.get(column, ()), given) or _cause(manifest))
        )
    return training


def _pinned_view(
    path: str | os.PathLike[str],
    manifest: provenance.Provenance,
    store: str | os.PathLike[str] | Store | None,
    memory_limit: int | str | None,
) -> View:
    place = manifest.store if store is None else store
    opened = place if isinstance(place, Store) else Store(place, memory_limit=memory_limit)
    state = StoreState.pinned(opened._log, manifest.datasets)
    if missing := [
        f"version {head.version} of {name!r}" for name, head in state.heads.items() if not head.stamp
    ]:
        raise StoreError(
            f"{path} needs {', '.join(missing)}, which {opened.path} lacks. Say which store has it."
        )
    cutoff = EVERYTHING if manifest.cutoff is None else Cutoff.of(manifest.cutoff)
    if manifest.made_at is not None:
        cutoff = replace(cutoff, made_at=read_time(manifest.made_at, "made_at").micros.item())
    return View(state, cutoff, opened._budget)


def _functions_as_cause(used: Iterable[FunctionName], given: list[Function]) -> str:
    """Says what may have changed in the user's functions behind a column, if it has any."""
    if edited := [each.name for each in used if find(each, given).recorded != each]:
        return f"The source of {listing(edited)} has changed since, or what it uses. Pass the function as it was."
    if names := [each.name for each in used]:
        return f"Check whether {listing(names)} is random, or depends on code or data that has changed."
    return ""


def _cause(manifest: provenance.Provenance) -> str:
    """Says why this release may not give what the file holds, and what to do about it."""
    built = f"It was built by asknown {manifest.asknown}"
    if changed := [what for rules, what in provenance.RULE_CHANGES.items() if rules > manifest.rules]:
        return (
            f"{built}, and the rules for {'; '.join(changed)} have changed since. Build a new output by the "
            "steps in the changelog, or rebuild this one with that release."
        )
    rules = "newer rules than" if manifest.rules > provenance.RULES else "the same rules as"
    return f"{built}, under {rules} this release's. Rebuild it with that release."


def audit_file(
    recipe: str | os.PathLike[str],
    table: str | os.PathLike[str] | None = None,
    tolerance: float | Mapping[str, float] = 0.0,
) -> Audit:
    """A file's table, by default the recipe's `[decisions] file`, against the recipe's store and expressions."""
    plan, folder = load_recipe(recipe)
    if table is None:
        if plan.decisions is None or plan.decisions.file is None:
            raise InputError(f"{recipe} names no table to audit. Give one, or add [decisions] file = ...")
        table = folder / os.path.expanduser(plan.decisions.file)
    view, features, labels = view_of(plan, folder), parsed(plan.features), parsed(plan.labels)
    named, binder = features | labels, binder_of(view)
    # An expression that reads the decisions' own columns has no type until they are read.
    typed = {n: e.node for n, e in named.items() if not any(isinstance(p, OfDecision) for p in walk(e.node))}
    texts = [name for name, node in typed.items() if binder.term(node).type == "text"]
    rows = decisions_in(table, view, named.values(), texts)
    return view.audit(rows, features, labels, tolerance=tolerance)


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
    key_types: dict[str, str] = {}
    for column in (part for each in expressions for part in walk(each.node) if isinstance(part, Column)):
        manifest = view._state.dataset(datasets_of(column)[0]).manifest
        types, keys = {**manifest.columns, **manifest.key_types}, getattr(column, "keyed_by", ())
        # A key may come from a column of another name, as in where(airport=ak.given("dest")).
        given = {key: term.column for key, term in column.where if isinstance(term, OfDecision)}
        key_types |= {given.get(key) or key: types[key] for key in keys or manifest.spec.keys if key in types}
    return read_decisions(path, key_types, {"types": dict.fromkeys(texts, "text")})
