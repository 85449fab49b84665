"""Runs each contender in a process of its own, and compares the answers."""

from __future__ import annotations

import json
import os
import pickle
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from benchmarks.row import Contender, Isolated, Row

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent / ".bench"
OURS = "ours"
_CLOSE = 3


class NotRun(Exception):
    """A contender gave no figure."""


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


def log(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def _run(*command: str | Path) -> None:
    environment = os.environ | {"FEAST_USAGE": "False", "DO_NOT_TRACK": "1"}
    done = subprocess.run(command, cwd=HERE.parent, env=environment, capture_output=True, text=True)
    if done.returncode:
        log(done.stderr)
        raise NotRun(done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}")


def requirements(peer: Isolated) -> Path:
    return HERE / "isolated" / f"{peer.name}.txt"


def _python_for(peer: Isolated) -> Path:
    """Makes the peer's environment on first use, and again when its requirements change."""
    environment = ROOT / "environments" / peer.name
    python = environment / ("Scripts" if os.name == "nt" else "bin") / "python"
    wanted, installed = requirements(peer).read_text(), environment / "installed.txt"
    if not installed.exists() or installed.read_text() != wanted:
        log(f"installing {peer.name}")
        _run(sys.executable, "-m", "venv", "--clear", environment)
        _run(python, "-m", "pip", "install", "--quiet", "--requirement", requirements(peer))
        installed.write_text(wanted)
    return python


def time_apart(
    contender: Contender | Isolated, folder: Path, repeat: int, *modules: str
) -> tuple[Timing, pd.DataFrame]:
    """The modules are imported before the clock starts."""
    python, target = Path(sys.executable), contender
    if isinstance(contender, Isolated):
        python, target = _python_for(contender), f"benchmarks.isolated.{contender.name}"
    with tempfile.TemporaryDirectory(dir=ROOT) as name:
        job = Path(name)
        (job / "job.pickle").write_bytes(pickle.dumps((target, str(folder), repeat, modules)))
        _run(python, "-m", "benchmarks.worker", job)
        return Timing(**json.loads((job / "figures.json").read_text())), pd.read_feather(job / "answer.arrow")


def measure(row: Row, folder: Path, repeat: int, rounds: int, only: list[str] | None) -> Result:
    """A peer whose answer differs from ours gets no time."""
    result, our_answer, contenders = Result(row), None, {OURS: row.ours, **row.peers}

    def timed(name: str) -> tuple[Timing, pd.DataFrame]:
        return time_apart(contenders[name], folder, repeat, *["asknown.store"] * (name == OURS))

    for name in contenders:
        if only and name.lower() not in only:
            continue
        try:
            timing, answer = timed(name)
            if name == OURS:
                our_answer = answer
            elif our_answer is not None:
                row.check(our_answer, answer, folder)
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
