"""Gmsh meshes, made once and kept. Neither side is charged for making them."""

import hashlib
import shutil
import sys
from pathlib import Path

from benchmark.measure import output_of
from benchmark.ours import MODELS, Model


def mesh(name: str, n: int, cache: Path) -> Path:
    geometry = MODELS / f"{name}.geo"
    edition = hashlib.sha256(geometry.read_bytes()).hexdigest()[:8]
    path = cache / f"{name}-{n}-{edition}" / f"{name}.msh"
    if not path.exists():
        print(f"Meshing with Gmsh: {path}", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_stem("partial")
        output_of("gmsh", "-v", 2, "-setnumber", "n", n, geometry, "-save", "-o", partial)
        partial.rename(path)
    return path


def meshed(name: str, n: int, cache: Path) -> Model:
    """A copy of the model, beside its mesh."""
    return Model(Path(shutil.copy(MODELS / f"{name}.toml", mesh(name, n, cache).parent)))
