"""One contender in a process of its own, which works each time that it is told to. It imports nothing of ours."""

import os
import pickle
import pkgutil
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple


class Work(NamedTuple):
    run: Callable[[], Any]
    masks: Callable[[Any], Iterable[tuple[int, int, Any, float]]] | None = None  # x, y, mask and score, from a result
    network: Callable[[], float] | None = None  # the seconds that the last run's network calls take alone


def command(*words: str, scratch: str) -> Work:
    """An installed program. `{}` in its arguments is a new folder each time."""

    def run() -> None:
        folder = str(Path(scratch, str(time.monotonic_ns())).absolute())
        arguments = [word.replace("{}", folder) for word in words[1:]]
        subprocess.run([Path(sys.executable).with_name(words[0]), *arguments], check=True, stdout=sys.stderr)

    return Work(run)


def _peak_megabytes() -> float:
    """Linux only. This process's own `ru_maxrss` would include its parent's."""
    own = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    return max(int(own.split()[1]), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) / 1024


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # so that what a library prints is no answer
    name, arguments, settings = pickle.load(sys.stdin.buffer)
    work, result = pkgutil.resolve_name(name)(*arguments, **settings), None
    pickle.dump("ready", answers)
    while pickle.load(sys.stdin.buffer) == "run":
        result = None  # Its memory is free before the next run starts.
        started = time.perf_counter()
        result = work.run()
        pickle.dump(time.perf_counter() - started, answers)
    peak, masks = _peak_megabytes(), work.masks and list(work.masks(result))
    with os.fdopen(answers.fileno(), "wb", closefd=False) as whole:
        pickle.dump((peak, masks, work.network and work.network()), whole)


if __name__ == "__main__":
    main()
