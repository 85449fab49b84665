"""Random histories of a table, for the tools that keep such histories to write."""

import random
from contextlib import contextmanager

import pandas as pd
import pytest

import asknown as ak
from asknown.cli import main

TICK = pd.Timedelta(microseconds=1)


def random_tables(seed, count, entities=12):
    """Each maps an id to its tier and price. Rows come, change, lose their values, go and come back."""
    chance, table = random.Random(seed), {0: ("basic", 1)}
    for _ in range(count):
        for entity in chance.sample(range(1, entities), chance.randint(1, 3)):
            if entity in table and chance.random() < 0.4:
                del table[entity]
            else:
                table[entity] = chance.choice(["basic", "gold", None]), chance.choice([1, 2, 3, None])
        yield dict(table)


def by_id(rows):
    return {int(id_): tuple(None if pd.isna(cell) else cell for cell in cells) for id_, *cells in rows}


def known(store, cutoff=None):
    return by_id(store.as_of(cutoff).read("x")[["id", "tier", "price"]].itertuples(index=False))


def assert_shows(store, shown):
    """`shown` has each change's time and the table that it left. The change is unknown a tick earlier."""
    for index, (time, table) in enumerate(shown):
        assert known(store, time) == table, time
        if index:
            assert known(store, time - TICK) == shown[index - 1][1], time


def assert_same(store, other):
    for part in ("history", "releases"):
        pd.testing.assert_frame_equal(*(getattr(each.as_of(), part)("x") for each in (store, other)))


def status(store, entry, **options):
    (outcome,) = store.backfill({"datasets": {"x": entry}}, **options).outcomes
    return outcome.status


def ingest_command(store, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(["ingest", store.path, "x", *map(str, arguments)])
    return stop.value.code


@contextmanager
def refused(store, message):
    """The block fails with that message, and leaves the dataset as it was."""
    before = store.describe("x").version if "x" in store else None
    with pytest.raises(ak.AsknownError, match=message):
        yield
    assert (store.describe("x").version if "x" in store else None) == before


def as_people_save(text):
    """The same comma-separated table in other hands."""
    header, *rows = [line.strip() for line in text.strip().splitlines()]
    clean = "\n".join([header, *rows])
    return {
        "semicolons": clean.replace(",", ";"),
        "tabs and CRLF": clean.replace(",", "\t").replace("\n", "\r\n"),
        "upper case": "\n".join([header.upper(), *rows]),
        "lower case": "\n".join([header.lower(), *rows]),
        "empty rows": "\n\n".join([header, *rows]) + "\n" + "," * header.count(","),
        "a title": "\ufeffExported from the warehouse\n\n" + clean,
    }


def assert_any_spelling_loads_alike(tmp_path, text, reader=ak.sources.file, **arguments):
    def load(name, content):
        path, store = tmp_path / f"{name}.csv", ak.Store(tmp_path / f"{name}.store")
        path.write_bytes(content.encode())
        store.ingest("x", reader(path), **arguments)
        return store.as_of().history("x").rename(columns=str.lower)

    clean = load("clean", "\n".join(line.strip() for line in text.strip().splitlines()))
    for name, content in as_people_save(text).items():
        pd.testing.assert_frame_equal(load(name, content), clean, obj=name)
