"""Applies `columns=` and `drop=`, and catches a misspelt name in either."""

from collections.abc import Collection
from dataclasses import replace

from asknown._ingest.options import IngestOptions
from asknown._model.batch import BASIS, Batch
from asknown._model.manifest import Manifest
from asknown._wording import listing
from asknown.errors import InputError


def select(batch: Batch, options: IngestOptions, identifying: Collection[str]) -> Batch:
    """The batch with only the wanted columns. The clocks and the `identifying` ones need not be picked."""
    names = batch.table.column_names
    if options.values is not None:
        wanted = {*options.values, *identifying, "observed_at", "released_at", BASIS}
        return replace(batch, table=batch.table.select([at for at, n in enumerate(names) if n in wanted]))
    found = {name: ours for name in options.drop if (ours := options.rename.get(name, name)) in names}
    if not found:
        return batch
    kept = batch.table.select([at for at, name in enumerate(names) if name not in found.values()])
    return replace(batch, table=kept, dropped=(*batch.dropped, *found))


def check_names(
    options: IngestOptions, dropped: Collection[str], base: Manifest | None, new: Manifest
) -> None:
    """A name that a file lacks is no mistake if the dataset gains nothing by it, as files come and go."""
    known = {*new.columns, *new.spec.cell, "observed_at", "released_at"}
    if unknown := [name for name in options.values or () if name not in known]:
        raise InputError(
            f"columns= names {listing(unknown)}, which neither the source nor {new.name!r} has. "
            "Spell each as in the source's header."
        )
    gained = [name for name in new.columns if base is None or name not in base.columns]
    if gained and (unknown := [name for name in options.drop if name not in dropped]):
        raise InputError(
            f"drop= names {listing(unknown)}, which the source lacks, and {new.name!r} would gain "
            f"{listing(gained)}. Check the spelling, or take the name out of drop=."
        )
