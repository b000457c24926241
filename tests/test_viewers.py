"""Results in the hands of viewers: held open during a rerun, and, in the slow suite, in Debian's ParaView."""

import json
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from matplotlib.image import imread
from test_result_grid import MODEL, SHAPES, field
from vtkmodules.vtkIOHDF import vtkHDFReader

from cases import ENVIRONMENT, TIMEOUT, gmsh
from conftest import sciagents, settings, solve, started, write

# As a user opens a file: by its name alone. Prints the fields at one point, and saves a picture of the last file.
PARAVIEW = """
import json, sys
from paraview import servermanager, simple

found = {}
for path in sys.argv[2:]:
    source = simple.OpenDataFile(path)
    source.UpdatePipeline()
    probe = simple.ProbeLocation(source)
    probe.ProbeType.Center = point = [1.13, 0.47, 0.41 * source.GetDataInformation().GetBounds()[5]]
    fields = servermanager.Fetch(probe).GetPointData()
    arrays = map(fields.GetArray, range(fields.GetNumberOfArrays()))
    found[path] = {array.GetName(): array.GetTuple(0) for array in arrays} | {"point": point}
simple.ColorBy(simple.Show(source), ("POINTS", sys.argv[1]))
simple.ResetCamera()
simple.SaveScreenshot("view.png", ImageResolution=[400, 300])
print(json.dumps(found))
"""

# A bar of 2 by 1 by 1, pulled by a stress of 5.
BAR = """
[subdomain.bar]
box = [[0, 0, 0], [2, 1, 1]]
cells = [2, 2, 2]
elasticity = { young = 10, poisson = 0 }

[boundary]
left.displacement = { x = 0, y = 0, z = 0 }
right.traction = [5, 0, 0]
"""


def open_in_paraview(shown, *paths):
    screen = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1024x768x24 -noreset"]
    command = [*screen, "/usr/bin/python3", write("view.py", PARAVIEW), shown, *paths]
    done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, timeout=3 * TIMEOUT)
    assert done.returncode == 0, done.stderr
    assert [line for line in done.stderr.splitlines() if "ERR" in line or "WARN" in line] == []
    colours = np.unique(imread("view.png").reshape(400 * 300, -1), axis=0)
    assert len(colours) > 50
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.slow
def test_paraview_opens_every_shape_at_both_orders():
    orders = {}
    for name, shape in SHAPES.items():
        gmsh(write("part.geo", shape.geometry), f"-{shape.dim}")
        for order in (1, 2):
            model = write("part.toml", MODEL.format(order=order, z="z" if shape.dim == 3 else 0))
            solve(model, "-o", f"{name}{order}.hdf")
            orders[f"{name}{order}.hdf"] = order
    found = open_in_paraview("u", *orders)
    wanted = {path: field(found[path]["point"], order)[0] for path, order in orders.items()}
    # ParaView finds a point in a second-order cell by its linear pieces.
    assert {path: fields["u"][0] for path, fields in found.items()} == pytest.approx(wanted, abs=0.02)


@pytest.mark.slow
def test_paraview_opens_an_elastic_result_that_has_moved():
    solve(write("bar.toml", BAR), ranks=2)
    Path("review").mkdir()
    [found] = open_in_paraview("displacement", Path("bar.hdf").rename("review/moved.hdf")).values()
    fields = [*found["displacement"], *found["stress"], *found["von_mises"]]
    assert fields == pytest.approx([1.13 / 2, 0, 0, 5, 0, 0, 0, 0, 0, 5], abs=1e-6)


def test_rerun_while_viewers_hold_the_earlier_result(wall):
    solve(wall)
    reader = vtkHDFReader(file_name="wall.hdf")
    reader.Update()
    with h5py.File("wall.hdf") as held:
        solve(wall, "--set", "hot=8")
        assert held["VTKHDF/PointData/u"][:].max() == pytest.approx(4)
    with h5py.File("wall.hdf") as fresh:
        assert fresh["VTKHDF/PointData/u"][:].max() == pytest.approx(8)


def test_second_run_with_the_same_result_is_refused_and_does_no_harm(blocks):
    with started("run", blocks, *settings("time.end=1e5")) as first:
        next(line for line in first.stderr if line.startswith("step 1 "))
        second = sciagents("run", blocks)
        assert (second.status, "another run is writing blocks.hdf" in second.stderr) == (1, True)
        assert Path("blocks.hdf.partial").stat().st_size > 0
