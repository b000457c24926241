#!/usr/bin/env python3
"""Counts the iterations of every relaxation method on three models with the release binary, and rewrites their table
in docs/relaxation.md. A run whose probes differ from those of the default method is an error.
"""

import json
import math
import re
import subprocess
import sys
import tempfile
from typing import Any

from cases import BINARY, CASES, ENVIRONMENT, ROOT, TIMEOUT

PAGE = ROOT / "docs/relaxation.md"
MODELS = {
    "three strips": "agents/parts/strips.toml",
    "6 by 6 board": "iteration/checker-6-nonmatching.toml",
    "roof section": "steady/iso10211-case2.toml",
}
METHODS = [
    "balancing",
    "robin",
    "dirichlet-neumann",
    "schur",
    "average",
    "steklov-poincare",
    "geometric",
    "shooting",
    "interface-newton",
]
ACCELERATIONS = ["krylov", "anderson", "aitken", "none"]


def solve(model: str, *settings: str) -> Any:
    changes = [word for setting in settings for word in ("--set", f"solve.{setting}")]
    with tempfile.TemporaryDirectory() as folder:
        command = [str(BINARY), "run", str(CASES / model), "--json", *changes]
        done = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True, timeout=TIMEOUT)
    if not done.stdout:
        sys.exit(f"{model} failed:\n{done.stderr}")
    return json.loads(done.stdout)


def iterations(model: str, probes: dict[str, float], method: str, acceleration: str) -> str:
    summary = solve(model, f"relaxation={method}", f"acceleration={acceleration}")
    if summary["status"] != "converged":
        return "-"
    margin = 1e-7 * max(map(abs, probes.values()))
    if not all(math.isclose(summary["probes"][name], probe, abs_tol=margin) for name, probe in probes.items()):
        sys.exit(f"{method} with {acceleration} finds another solution of {model}")
    return str(summary["iterations"])


def table() -> str:
    probes = {model: solve(model)["probes"] for model in MODELS.values()}
    titles = [f"[{title}](../{(CASES / model).relative_to(ROOT)})" for title, model in MODELS.items()]
    rows = [["iterations", *titles], ["---", *["--:"] * len(titles)]]
    for method in METHODS:
        cells = [" / ".join(iterations(model, probes[model], method, it) for it in ACCELERATIONS) for model in probes]
        rows.append([f"`{method}`", *cells])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


if __name__ == "__main__":
    if not BINARY.is_file():
        sys.exit(f"there is no {BINARY}; run cargo build --release")
    page = re.sub(r"^\| iterations \|.*\n(\|.*\n)*", table(), PAGE.read_text(encoding="utf-8"), flags=re.MULTILINE)
    PAGE.write_text(page, encoding="utf-8")
