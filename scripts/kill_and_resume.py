#!/usr/bin/env python3
"""Kill a run with SIGKILL at seeded moments, resume it on other rank counts, and compare with the uninterrupted answer.

The run saves at every cut, so many kills fall within a save. A run is killed again and again until it ends; then the
next one starts, until there have been enough kills. It needs the package in python/.
"""

import argparse
import contextlib
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cases import BINARY, ENVIRONMENT, ROOT, TIMEOUT
from results import difference

WITHIN = 1e-6
# Each rank notes its process, so that exactly this job's can be killed.
NOTING = ["sh", "-c", 'echo $$ >> "$0"; exec "$@"']


def launch(arguments: list[str], ranks: int, folder: Path, lifetime: float) -> tuple[int, float]:
    """The exit status, and the seconds from the first progress on. The ranks are killed after `lifetime` of those."""
    (pids := folder / "pids").write_text("")
    launcher = ["mpirun", "--oversubscribe", "-n", str(ranks)] if ranks > 1 else []
    command = [*launcher, *NOTING, str(pids), str(BINARY), "run", *arguments]
    with (log := folder / "log").open("w") as output:
        job = subprocess.Popen(command, env=ENVIRONMENT, stdout=output, stderr=output, stdin=subprocess.DEVNULL)
    deadline = time.monotonic() + TIMEOUT
    while job.poll() is None and "meshing" not in log.read_text() and time.monotonic() < deadline:
        time.sleep(0.002)
    start = time.monotonic()
    try:
        job.wait(lifetime)
    except subprocess.TimeoutExpired:
        for pid in pids.read_text().split():
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)
        job.wait(TIMEOUT)
        return -signal.SIGKILL, lifetime
    if job.returncode != 0 or "damaged" in log.read_text():
        sys.exit(f"error: exit status {job.returncode}:\n{log.read_text()}")
    return 0, time.monotonic() - start


def trial(arguments: list[str], kills: int, seed: int, folder: Path) -> str:
    generator, saves = random.Random(seed), folder / "saves"
    reference, result = folder / "reference.hdf", folder / "result.hdf"
    saving = [*arguments, "-o", str(result), "--checkpoint", str(saves), "--checkpoint-every", "0"]
    launch([*arguments, "-o", str(reference)], 1, folder, TIMEOUT)
    _, duration = launch(saving, 1, folder, TIMEOUT)
    killed = torn = runs = 0
    worst = 0.0
    while killed < kills:
        result.unlink()
        for file in saves.glob("*.h5"):
            file.unlink()
        while killed < kills:
            lifetime = generator.uniform(0, 0.6) * duration
            if launch([*saving, "--resume"], generator.randint(1, 4), folder, lifetime)[0] == 0:
                break
            killed += 1
            torn += any(saves.glob("checkpoint-*.h5.*"))
        else:
            launch([*saving, "--resume"], generator.randint(1, 4), folder, TIMEOUT)
        size, where = difference(reference, [result])
        if not size <= WITHIN:
            sys.exit(f"error: after kill {killed}, `{where}` is off by {size:.1e}")
        runs, worst = runs + 1, max(worst, size)
    return f"{killed} kills, {torn} of them within a save, in {runs} runs; the answers differ by {worst:.1e} at most"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", nargs="?", type=Path, default=ROOT / "tests/models/heater.toml")
    parser.add_argument("--set", action="append", default=[], metavar="K=V", help="passed on to the run")
    parser.add_argument("--kills", type=int, default=100, help="default: 100")
    parser.add_argument("--seed", type=int, default=1, help="default: 1")
    given = parser.parse_args()
    arguments = [str(given.model), *(word for setting in given.set for word in ("--set", setting))]
    with tempfile.TemporaryDirectory() as folder:
        print(trial(arguments, given.kills, given.seed, Path(folder)))


if __name__ == "__main__":
    main()
