"""Times one contender in this process. It imports little, as it also runs in the peers' environments."""

import gc
import json
import pickle
import re
import sys
import time
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name


def answer_of(result):
    return result() if callable(result) else result


def peak_bytes() -> int | None:
    """Linux only: `getrusage` would report the parent's peak where that is higher."""
    status = Path("/proc/self/status")
    return int(re.findall(r"VmHWM:\s*(\d+)", status.read_text())[0]) * 1024 if status.exists() else None


def main() -> None:
    job = Path(sys.argv[1])
    contender, folder, repeat, modules = pickle.loads((job / "job.pickle").read_bytes())
    if isinstance(contender, str):
        contender = resolve_name(contender)
    for module in modules:
        import_module(module)
    times, peaks = [], []
    for _ in range(repeat):
        run = result = None
        gc.collect()
        run = contender(Path(folder))
        start = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - start)
        peaks.append(peak_bytes())
    answer_of(result).reset_index(drop=True).to_feather(job / "answer.arrow", compression="uncompressed")
    # Allocators keep freed pages, so only the first run's peak is that of one run.
    (job / "figures.json").write_text(json.dumps({"seconds": min(times), "peak": peaks[0]}))


if __name__ == "__main__":
    main()
