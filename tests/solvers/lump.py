"""A body of unit capacity behind a film of unit area, for file mode. Arguments: the step, the film's conductance."""

import sys
from pathlib import Path

step, film = map(float, sys.argv[1:])
rows = [[float(word) for word in line.split()] for line in Path("in.txt").read_text().splitlines()]
outside = sum(share * row[2] for share, row in zip([0.3, 0.5, 0.2], rows, strict=True))
inside = (float(Path("lump.txt").read_text()) + step * film * outside) / (1 + step * film)
Path("lump.txt").write_text(repr(inside))
Path("out.txt").write_text("x,y,flux\n" + "".join(f"{x},{y},{film * (u - inside)}\n" for x, y, u in reversed(rows)))
