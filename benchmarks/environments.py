"""Environments of their own, for the peers that need one and for the release that we compare with.

`python -m benchmarks.environments` makes them all ahead of a run. Every checkout shares them.

A requirement file that begins with a comment such as `# Python 3.12` needs `python3.12` on the PATH.
The others get the Python that runs the benchmark.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
RELEASE = "release"
_HOME = Path.home() / ".cache" / "asknown" / "environments"


class NotRun(Exception):
    """A contender gave no figure."""


def log(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def requirements(name: str) -> Path:
    return HERE / "isolated" / f"{name}.txt"


def package(name: str) -> str:
    """The first requirement, which is the peer itself with its version."""
    return next(line for line in requirements(name).read_text().splitlines() if not line.startswith("#"))


def run(name: str | None, *arguments: str | Path) -> str:
    """Runs the Python of the named environment, or else this one, and returns what it printed."""
    return _call(Path(sys.executable) if name is None else _python(name), *arguments)


def _call(python: str | Path, *arguments: str | Path) -> str:
    variables = os.environ | {"FEAST_USAGE": "False", "DO_NOT_TRACK": "1", "REPOSITORY": HERE.parent.as_uri()}
    if python != Path(sys.executable):
        variables.pop("PYTHONPATH", None)  # It could put the working copy's code in the release's place.
    try:
        done = subprocess.run(
            [python, *arguments], cwd=HERE.parent, env=variables, capture_output=True, text=True
        )
    except FileNotFoundError:
        raise NotRun(f"{python} is not on the PATH") from None
    if done.returncode:
        log(done.stderr)
        raise NotRun(done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}")
    return done.stdout


def _python(name: str) -> Path:
    """Makes the environment on first use, and again when its requirements change."""
    environment = _HOME / name
    python = environment / ("Scripts" if os.name == "nt" else "bin") / "python"
    wanted, installed = requirements(name).read_text(), environment / "installed.txt"
    if not installed.exists() or installed.read_text() != wanted:
        log(f"installing {name}")
        older = re.match(r"# Python (3\.\d+)", wanted)
        _call(f"python{older[1]}" if older else sys.executable, "-m", "venv", "--clear", environment)
        _call(python, "-m", "pip", "install", "--quiet", "--requirement", requirements(name))
        installed.write_text(wanted)
    return python


if __name__ == "__main__":
    for file in sorted((HERE / "isolated").glob("*.txt")):
        print(_python(file.stem))
