"""Runs each contender in a process of its own, and compares the answers."""

from __future__ import annotations

import json
import pickle
import tempfile
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.environments import HERE, RELEASE, NotRun, log, run
from benchmarks.row import Contender, Data, Isolated, Row, assert_same, copy_for_release

ROOT = HERE.parent / ".bench"
OURS = "ours"
_CLOSE = 3


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak: int | None


@dataclass
class Result:
    row: Row
    timings: dict[str, Timing] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)
    floor: Timing | None = None


def time_apart(
    contender: Contender | Isolated, folder: Path, repeat: int, *modules: str, environment: str | None = None
) -> tuple[Timing, pd.DataFrame]:
    """The modules are imported before the clock starts."""
    target = contender
    if isinstance(contender, Isolated):
        environment, target = contender.name, f"benchmarks.isolated.{contender.name}:{contender.function}"
    with tempfile.TemporaryDirectory(dir=ROOT) as name:
        job = Path(name)
        (job / "job.pickle").write_bytes(pickle.dumps((target, str(folder), repeat, modules)))
        run(environment, "-m", "benchmarks.worker", job)
        return Timing(**json.loads((job / "figures.json").read_text())), pd.read_feather(job / "answer.arrow")


def _ingesting(data: Data, folder: Path):
    """A contender that only builds the store, so that the release can do so in its own environment."""
    data.make_store(folder)
    return pd.DataFrame


def _time_release(row: Row, folder: Path, repeat: int) -> tuple[Timing, pd.DataFrame]:
    own = copy_for_release(folder)
    if row.data.ingest and not (own / "store").exists():
        time_apart(partial(_ingesting, row.data), own, 1, environment=RELEASE)
    return time_apart(row.release or row.ours, own, repeat, "asknown.store", environment=RELEASE)


def measure(row: Row, folder: Path, repeat: int, rounds: int, only: list[str] | None) -> Result:
    """A contender whose answer differs from ours gets no time."""
    result, our_answer = Result(row), None

    def timed(name: str) -> tuple[Timing, pd.DataFrame]:
        if name == OURS:
            return time_apart(row.ours, folder, repeat, "asknown.store")
        return (
            _time_release(row, folder, repeat)
            if name == RELEASE
            else time_apart(row.peers[name], folder, repeat)
        )

    for name in (OURS, *row.peers, *[RELEASE] * row.is_in_release):
        if only and name.lower() not in only:
            continue
        try:
            timing, answer = timed(name)
            if name == OURS:
                our_answer = answer
            elif our_answer is not None:
                (assert_same if name == RELEASE else row.check)(our_answer, answer, folder)
        except NotRun as error:
            result.faults[name] = f"not run: {error}"
        except AssertionError as error:
            log(str(error))
            result.faults[name] = "answers differ"
        else:
            result.timings[name] = timing
            log(f"{row.name}: {name} {timing.seconds:.3f} s")
    # A shared machine's speed drifts, so those that are close take turns.
    best = min((timing.seconds for timing in result.timings.values()), default=0)
    close = [name for name, timing in result.timings.items() if timing.seconds < _CLOSE * best]
    for name in close * (rounds - 1) if len(close) > 1 else ():
        first = result.timings[name]
        result.timings[name] = Timing(min(first.seconds, timed(name)[0].seconds), first.peak)
    if row.floor and not only:
        result.floor, _ = time_apart(row.floor, folder, repeat)
    return result
