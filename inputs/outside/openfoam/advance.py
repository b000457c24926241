"""Advances the OpenFOAM case beside this file by some iterations, with given temperatures on its patch `plate`.

    advance.py INPUT OUTPUT   reads rows of `x y temperature`, and writes rows of `x y z flux`
    advance.py --faces        prints the centres of the patch's faces, for the model's `points`

The first call copies the case into the working folder and meshes it. Each later call goes on from there.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SOLVER, PATCH = "rhoSimpleFoam", "plate"
Rows = list[list[str]]


def run(program: str, case: Path) -> None:
    """Keeps the program's latest output in the case. Its errors pass through, so that sciagents can show them."""
    if not shutil.which(program):
        sys.exit(f"{program} is not on PATH; load OpenFOAM's environment first")
    with (case / f"log.{program}").open("w") as log:
        if status := subprocess.call([program, "-case", case], stdout=log):
            sys.exit(f"{program} ended with status {status}; its output is in {case.resolve()}/log.{program}")


def read_rows(path: Path) -> Rows:
    return [line.split() for line in path.read_text().splitlines() if not line.startswith("#")]


def write_list(path: Path, entries: list[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join([str(len(entries)), "(", *entries, ")\n"]))


def remove_old_results(case: Path) -> None:
    """Keeps the first and the latest time. OpenFOAM's `purgeWrite` would not remove those of earlier calls."""
    times = sorted(case.glob("[0-9]*"), key=lambda folder: float(folder.name))
    for folder in [*times[1:-1], *case.glob("postProcessing")]:
        shutil.rmtree(folder)


def advance(case: Path, temperatures: Rows) -> Rows:
    if not case.exists():
        shutil.copytree(Path(__file__).with_name("case"), case)
        run("blockMesh", case)
    remove_old_results(case)
    data = case / "constant/boundaryData" / PATCH
    write_list(data / "points", [f"({x} {y} 0)" for x, y, _ in temperatures])
    write_list(data / "0/T", [value for _, _, value in temperatures])
    run(SOLVER, case)
    [answer] = case.glob("postProcessing/answer/*/*.raw")
    return read_rows(answer)


def main() -> None:
    match sys.argv[1:]:
        case ["--faces"]:
            with tempfile.TemporaryDirectory() as folder:
                for x, y, *_ in advance(Path(folder, "case"), [["0", "0", "20"]]):
                    print(f"{float(x):.12g} {float(y):.12g}")
        case [given, wanted]:
            fluxes = advance(Path("case"), read_rows(Path(given)))
            Path(wanted).write_text("".join(" ".join(row) + "\n" for row in fluxes))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
