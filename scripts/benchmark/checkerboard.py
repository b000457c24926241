"""Checkerboard models that are too large or too irregular to keep as files."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from tempfile import NamedTemporaryFile

from benchmark.ours import Model


@contextmanager
def checkerboard(dimension: int, blocks: int, soft_cells: int, stiff_cells: int) -> Iterator[Model]:
    """`blocks` subdomains along each edge of the unit square or cube, with a contrast of 1000."""
    shape = "rectangle" if dimension == 2 else "box"
    lines = ["[defaults]", "source = 1", 'element = "p1"', "[subdomain]"]
    for index in product(range(blocks), repeat=dimension):
        corners = [[(i + end) / blocks for i in index] for end in (0, 1)]
        diffusion, cells = (1000, stiff_cells) if sum(index) % 2 else (1, soft_cells)
        name = "-".join(map(str, index))
        lines.append(f"s{name} = {{ {shape} = {corners}, diffusion = {diffusion}, cells = {[cells] * dimension} }}")
    lines += ["[boundary.rim]", "rest = true", "value = 0", "[probe.total]", 'reduce = "integral"']
    with NamedTemporaryFile("w", suffix=".toml") as file:
        print(*lines, sep="\n", file=file, flush=True)
        yield Model(Path(file.name))
