"""A transient result: its steps as VTK plays them, and the probes' histories."""

import h5py
import numpy as np
import pytest
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonExecutionModel import vtkStreamingDemandDrivenPipeline
from vtkmodules.vtkIOHDF import vtkHDFReader

from conftest import BLOCKS, read_grid, settings, solve, write

POINTS = 5 * 5 + 7 * 7

# With this, u is t (2 + x), which the elements and the schemes both hold exactly.
TILT = """
[boundary.ends]
on = ["left", "right"]
value = "t * (2 + x)"

[probe.joint]
at = [1, 0.5]

[probe.along]
line = [[0, 0.5], [2, 0.5]]
points = 3
"""


@pytest.fixture
def tilted():
    return write("tilted.toml", BLOCKS.replace("source = 6", 'source = "3 * (2 + x)"') + TILT)


def play(path):
    """The time and the grid of each step, asked for as ParaView does."""
    reader = vtkHDFReader()
    reader.SetFileName(path)
    reader.UpdateInformation()
    for time in reader.GetOutputInformation(0).Get(vtkStreamingDemandDrivenPipeline.TIME_STEPS()):
        reader.UpdateTimeStep(time)
        yield time, reader.GetOutput()


def test_vtk_plays_the_written_steps(tilted, ranks, capfd):
    solve(tilted, *settings("time.write_every=3", "defaults.split=2"), ranks=ranks)
    times = []
    for time, grid in play("tilted.hdf"):
        times.append(time)
        x, fields = vtk_to_numpy(grid.GetPoints().GetData())[:, 0], grid.GetPointData()
        np.testing.assert_allclose(vtk_to_numpy(fields.GetArray("u")), time * (2 + x), atol=1e-6)
        np.testing.assert_allclose(vtk_to_numpy(fields.GetArray("flux")), [[-time, 0, 0]] * POINTS, atol=1e-5)
        assert list(np.bincount(vtk_to_numpy(grid.GetCellData().GetArray("subdomain")))) == [32, 18]
    assert times == pytest.approx([0, 0.3, 0.6, 0.9, 1])
    assert capfd.readouterr().err == ""


def test_about_twenty_steps_are_written_over_one_mesh(blocks):
    solve(blocks, "--set", "time.step=0.005")
    points, u, times = read_grid("blocks.hdf", "Points", "PointData/u", "Steps/Values")
    assert len(points) == POINTS
    np.testing.assert_allclose(times, np.linspace(0, 1, 21))
    np.testing.assert_allclose(u, np.repeat(2 * times, POINTS), atol=1e-6)


def test_probes_keep_every_step(tilted, ranks):
    summary = solve(tilted, "--set", "time.write_every=5", ranks=ranks)
    times = np.linspace(0, 1, 11)
    with h5py.File("tilted.hdf") as file:
        np.testing.assert_allclose(file["sciagents/times"], times)
        np.testing.assert_allclose(file["sciagents/probes/joint"], np.outer(times, [3]), atol=1e-6)
        np.testing.assert_allclose(file["sciagents/probes/along"], np.outer(times, [2, 3, 4]), atol=1e-6)
    assert (summary["steps"], summary["time"], summary["probes"]["joint"]) == pytest.approx((10, 1, 3))


@pytest.mark.parametrize(("reduction", "wanted"), [("min", 1), ("max", 7), ("mean", 4), ("integral", 8)])
def test_over_time_includes_the_start(tilted, reduction, wanted):
    overrides = settings("time.end=2", "probe.joint.of=1 + u", f"probe.joint.over_time={reduction}")
    assert solve(tilted, *overrides)["probes"]["joint"] == pytest.approx(wanted)


def test_model_at_rest_waits_for_its_source(blocks, ranks):
    overrides = settings("defaults.source=if(t > 0.55, 6, 0)", "defaults.diffusion=1 + u")
    solve(blocks, *overrides, ranks=ranks)
    with h5py.File("blocks.hdf") as file:
        times, means = file["sciagents/times"][:], file["sciagents/probes/mean"][:, 0]
    assert times[-1] == 1
    np.testing.assert_allclose(means, 2 * np.maximum(times - 0.55, 0), atol=1e-6)
