"""Writes a STEP file with named solids, as a CAD program would, for the examples that start from one."""

import re
import subprocess
import tempfile
from pathlib import Path


def write_step(path: Path, solids: dict[str, str]) -> None:
    """`solids` has each solid's name, and the lines that make it in Gmsh as the volume `v`."""
    lines = ['SetFactory("OpenCASCADE");', *(f"v = {10 * index}; {it}" for index, it in enumerate(solids.values(), 1))]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "module.geo").write_text("\n".join(lines) + "\n", encoding="utf-8")
        subprocess.run(
            ["gmsh", "module.geo", "-0", "-v", "2", "-o", "module.step"],
            cwd=folder,
            check=True,
            stdout=subprocess.DEVNULL,
        )
        text = Path(folder, "module.step").read_text(encoding="utf-8")
    # Gmsh writes the solids in the order of their numbers, and without names.
    names = iter(solids)
    named = re.sub(r"MANIFOLD_SOLID_BREP\('[^']*'", lambda _: f"MANIFOLD_SOLID_BREP('{next(names)}'", text)
    path.write_text(named, encoding="utf-8")
