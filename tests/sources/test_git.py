import os
import random
import shutil
import subprocess

import pandas as pd
import pytest

import asknown as ak
from asknown.sources import _git
from tests.sources.helpers import changes, write
from tests.sources.histories import (
    TICK,
    as_people_save,
    assert_same,
    assert_shows,
    by_id,
    ingest_command,
    known,
    random_tables,
    refused,
    status,
)

pytestmark = pytest.mark.skipif(shutil.which("git") is None, reason="git is not installed")

ONE, TWO, THREE = ({0: ("a", 1), n: ("b", n)} for n in (1, 2, 3))


def as_csv(table):
    lines = (
        ",".join("" if cell is None else str(cell) for cell in (k, *v)) for k, v in sorted(table.items())
    )
    return "\n".join(["id,tier,price", *lines])


def at(day):
    return pd.Timestamp("2024-01-01T09:00-08:00") + pd.Timedelta(days=day)


class Repository:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self.git("init", "--initial-branch=main")

    def git(self, *arguments, day=0):
        """The author's date lies years before the committer's."""
        dates = {"GIT_COMMITTER_DATE": at(day).isoformat(), "GIT_AUTHOR_DATE": "2001-01-01T00:00:00Z"}
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.invalid", *arguments]
        return subprocess.check_output(command, cwd=self.folder, env=os.environ | dates, text=True).strip()

    def commit(self, day, content=None, name="a.csv"):
        if content is not None:
            write(self.folder / name, content if isinstance(content, str) else as_csv(content))
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message=m", day=day)
        return self.git("rev-parse", "HEAD")

    def source(self, name="a.csv", **options):
        return ak.sources.git(self.folder, name, **options)

    def entry(self, name="a.csv"):
        return {"git": str(self.folder), "path": name, "keys": ["id"]}


@pytest.fixture
def repository(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return Repository(tmp_path / "the clone")


@pytest.mark.parametrize("seed", range(3))
def test_a_random_history_reads_as_the_branch_stood(store, other, repository, seed):
    chance, name, shown = random.Random(seed), "a.csv", []
    for step, table in enumerate(random_tables(seed, 12)):
        day = 10 * step
        match chance.choice(["commit", "merge", "rename", "rename and merge", "other"]) if step else "commit":
            case "commit":
                repository.commit(day, table, name)
            case "other":
                repository.commit(day, f"note {step}", "notes.txt")
            case "rename":
                os.renames(repository.folder / name, repository.folder / (name := f"dätä {step}/[b].csv"))
                repository.commit(day)
            case merge:
                repository.git("switch", "--quiet", f"--create=work{step}")
                if merge == "rename and merge":
                    os.renames(repository.folder / name, repository.folder / (name := f"c{step}.csv"))
                else:
                    repository.commit(day - 8, THREE, name)
                    repository.commit(day - 6, table, name)
                repository.commit(day - 5)
                repository.git("switch", "--quiet", "main")
                repository.git("merge", "--no-ff", "--message=m", f"work{step}", day=day)
        shown.append((at(day), by_id(pd.read_csv(repository.folder / name).itertuples(index=False))))
        if chance.random() < 0.5 or step == 11:
            status(store, repository.entry())  # under its first name
    other.ingest("x", repository.source(name), keys="id")
    assert_shows(other, shown)
    assert_same(store, other)


def test_no_commit_precedes_its_parent(store, repository):
    repository.commit(0, ONE), repository.commit(9, "a note", "notes.txt"), repository.commit(5, TWO)
    store.ingest("x", repository.source(), keys="id")
    assert_shows(store, [(at(0), ONE), (at(9) + TICK, TWO)])


def test_a_file_that_is_deleted_and_comes_back(store, other, repository):
    repository.commit(0, ONE)
    status(other, repository.entry())
    repository.git("rm", "a.csv"), repository.commit(1)
    status(other, repository.entry())
    repository.commit(2, TWO)
    status(other, repository.entry())
    store.ingest("x", repository.source(), keys="id")
    assert_shows(store, [(at(0), ONE), (at(1), {}), (at(2), TWO)])
    assert_same(store, other)


def test_a_copy_does_not_inherit_its_originals_history(store, repository):
    repository.commit(0, ONE), repository.commit(1, ONE, "b.csv")
    store.ingest("x", repository.source("b.csv"), keys="id")
    assert store.describe("x").first_release == at(1)


@pytest.mark.parametrize(
    "broken", ["id,tier,price\n<<<<<<< HEAD\n0,a,1", "version https://git-lfs.github.com/spec/v1"]
)
def test_a_commit_that_cannot_be_read_is_named_and_may_be_skipped(store, repository, broken):
    repository.commit(0, ONE)
    commit = repository.commit(1, broken)[:10]
    repository.commit(2, TWO)
    with refused(store, rf"a.csv at commit {commit}.*skip=\['{commit}'\]"):
        store.ingest("x", repository.source(), keys="id")
    assert ingest_command(store, "a.csv", "--git", repository.folder, "--skip", commit, "--key=id") == 0
    assert_shows(store, [(at(0), ONE), (at(2), TWO)])


def test_a_second_run_reads_no_version(store, repository, monkeypatch):
    read, open_bytes = [], _git.open_bytes
    monkeypatch.setattr(_git, "open_bytes", lambda *arguments: read.append(1) or open_bytes(*arguments))
    repository.commit(0, ONE), repository.commit(1, TWO)
    assert [status(store, repository.entry()) for _ in range(2)] == ["updated", "current"]
    repository.commit(2, THREE)
    assert [status(store, repository.entry()), len(read)] == ["updated", 3]
    assert not store.ingest("x", repository.source()).committed


def test_another_branch_from_a_subfolder_without_uncommitted_changes(store, repository):
    repository.commit(0, ONE, "data/a.csv")
    repository.git("branch", "published")
    repository.commit(1, TWO, "data/a.csv")
    write(repository.folder / "data/a.csv", as_csv(THREE))
    store.ingest("x", ak.sources.git(repository.folder / "data", "a.csv", branch="published"), keys="id")
    assert known(store) == ONE


def test_saving_a_file_another_way_revises_nothing(store, other, repository):
    for day, text in enumerate([as_csv(ONE), *as_people_save(as_csv(ONE)).values()]):
        repository.commit(day, text)
        status(other, repository.entry())
    report = store.ingest("x", repository.source(), keys="id")
    assert (report.new, report.revised, report.withdrawn) == (2, 0, 0)
    assert_same(store, other)


@pytest.mark.parametrize(
    ("first", "second", "options"),
    [
        (
            "DATE,GDP08Q3\n2008:Q1,1\n2008:Q2,2",
            "DATE,GDP08Q3,GDP08Q4\n2008:Q1,1,3\n2008:Q2,2,#N/A",
            {"blanks": "absent", "reader": ak.sources.vintage_matrix},
        ),
        (
            "period,released_at,value\n2008Q1,2008-05-01,1\n2008Q2,2008-08-01,2",
            "period,released_at,value\n2008Q1,2008-05-01,1\n2008Q1,2008-11-01,3",
            {},
        ),
        (
            "period,value,von,bis\n2008Q1,1,2008-05-01,\n2008Q2,2,2008-08-01,",
            "period,value,von,bis\n2008Q1,1,2008-05-01,2008-11-01\n"
            "2008Q1,3,2008-11-01,\n2008Q2,2,2008-08-01,2008-11-01",
            {"reader": ak.sources.scd2, "valid_from": "von", "valid_to": "bis"},
        ),
    ],
    ids=["matrix", "long", "ranges"],
)
def test_a_file_that_is_a_history_counts_as_its_newest_values(store, repository, first, second, options):
    repository.commit(0, first), repository.commit(1, second)
    store.ingest("x", repository.source(**options))
    assert changes(store, "x") == [
        ("2008-01-01", "2024-01-01", 1),
        ("2008-01-01", "2024-01-02", 3),
        ("2008-04-01", "2024-01-01", 2),
        ("2008-04-01", "2024-01-02", None),
    ]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("b.csv", {}, "No commit on HEAD"),
        ("data", {}, "is a folder"),
        ("data/a.csv", {"branch": "absent"}, "Check the repository and the branch"),
        ("data/a.csv", {"branch": "--all"}, "Check the repository and the branch"),
        ("data/a.csv", {"skip": "3f2a9c1"}, "list of commits"),
    ],
)
def test_a_wrong_argument_is_a_clear_error(store, repository, name, options, message):
    repository.commit(0, ONE, "data/a.csv")
    with refused(store, message):
        store.ingest("x", repository.source(name, **options), keys="id")


def test_a_commit_in_the_future_is_refused(store, repository):
    repository.commit(0, ONE), repository.commit(25_000, TWO)
    with refused(store, "lies in the future"):
        store.ingest("x", repository.source(), keys="id")
