"""What the tests and the validation table share: the release binary, and the models in tests/cases."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from functools import reduce
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
CASES = ROOT / "tests/cases"
BINARY = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release/sciagents"
TIMEOUT = 120

ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "SCIAGENTS_LOG"} | {
    # The user's own history and scores stay as they are.
    "SCIAGENTS_DATA": "off",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    # Outside solvers are this Python, with this checkout's package.
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}",
    "PYTHONPATH": str(ROOT / "python"),
    "OPENBLAS_NUM_THREADS": "1",
    # The ranks share one machine, and start sooner if they look for no network.
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "^openib,ofi,uct",
    # Else mpirun lingers for seconds after any status but 0.
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
}


def gmsh(*arguments: object) -> None:
    subprocess.run(["gmsh", "-v", "2", *map(str, arguments)], env=ENVIRONMENT, check=True, timeout=TIMEOUT)


def directives(case: Path, word: str) -> list[str]:
    return re.findall(rf"^# {word} (.+)$", case.read_text(encoding="utf-8"), re.MULTILINE)


def expectations(case: Path) -> list[list[str]]:
    """For each, the path of a value, a relation, and what is wanted."""
    return [line.split(" ", 2) for line in directives(case, "expect")]


def look_up(summary: Any, path: str) -> Any:
    return reduce(lambda owner, key: owner[int(key) if isinstance(owner, list) else key], path.split("."), summary)


def stage(case: Path) -> list[str]:
    """Puts the case and its meshes in the current folder, and returns the arguments that run it."""
    shutil.copytree(case.parent, ".", dirs_exist_ok=True)
    for line in directives(case, "mesh"):
        gmsh(*shlex.split(line))
    # Under its own name, a case could satisfy a pattern by being mentioned.
    model = shutil.copy(case, "model.toml")
    return ["run", model, "--json", *shlex.split(" ".join(directives(case, "args")))]
