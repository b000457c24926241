"""Gmsh meshes, made once and kept. Neither side is charged for making them."""

import hashlib
import shutil
import sys
from pathlib import Path

from benchmark.measure import output_of
from benchmark.ours import MODELS, Model


def mesh(name: str, n: int, cache: Path, switches: tuple[str, ...] = ()) -> Path:
    """Each of the `switches` is a constant of the geometry that is set to one."""
    geometry = MODELS / f"{name}.geo"
    edition = hashlib.sha256(geometry.read_bytes()).hexdigest()[:8]
    path = cache / "-".join([name, str(n), *switches, edition]) / f"{name}.msh"
    if not path.exists():
        print(f"Meshing with Gmsh: {path}", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_stem("partial")
        settings = [word for switch in switches for word in ("-setnumber", switch, 1)]
        output_of("gmsh", "-v", 2, "-setnumber", "n", n, *settings, geometry, "-save", "-o", partial)
        partial.rename(path)
    return path


def meshed(name: str, path: Path) -> Model:
    """A copy of the model, beside its mesh."""
    return Model(Path(shutil.copy(MODELS / f"{name}.toml", path.parent)))
