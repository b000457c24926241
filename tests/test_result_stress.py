"""The elastic fields of a result, as VTK, h5py and the probes see them."""

import numpy as np
import pytest
from vtkmodules.util.numpy_support import vtk_to_numpy

from conftest import WALL, read_grid, read_with_vtk, settings, solve, write

# A uniform strain whose components all differ. Both of Lamé's constants are 1.
STRAINED = """
[defaults]
elasticity = { young = 2.5, poisson = 0.25 }

[subdomain]
a = { box = [[0, 0, 0], [1, 1, 1]], element = "p1", cells = [3, 3, 3] }
b = { box = [[1, 0, 0], [2, 1, 1]], element = "p2", cells = [2, 2, 2] }

[boundary.all]
rest = true
displacement = { x = "x + y", y = "2 * y + 2 * z", z = "4 * z + 3 * x" }

[probe]
at_a_point = { at = [0.4, 0.5, 0.6], of = "von_mises" }
greatest = { reduce = "max", of = "von_mises" }
mean = { reduce = "mean", of = "von_mises" }
"""
GRADIENT = np.array([[1, 1, 0], [0, 2, 2], [3, 0, 4]])
STRESS = [9, 11, 15, 1, 2, 3]
VON_MISES = 70**0.5


def test_vtk_and_the_probes_see_a_uniform_strain(ranks):
    summary = solve(write("strained.toml", STRAINED), ranks=ranks)
    grid = read_with_vtk("strained.hdf")
    points, data = vtk_to_numpy(grid.GetPoints().GetData()), grid.GetPointData()
    fields = {data.GetArrayName(i): vtk_to_numpy(data.GetArray(i)) for i in range(data.GetNumberOfArrays())}

    assert fields.keys() == {"displacement", "stress", "von_mises"}
    np.testing.assert_allclose(fields["displacement"], points @ GRADIENT.T, atol=1e-6)
    np.testing.assert_allclose(fields["stress"], [STRESS] * len(points), atol=1e-5)
    np.testing.assert_allclose(fields["von_mises"], VON_MISES, atol=1e-5)
    assert list(summary["probes"].values()) == pytest.approx([VON_MISES] * 3)


def test_fields_are_nan_where_a_part_lacks_them(ranks):
    frame = """
        [subdomain.frame]
        rectangle = [[0, 2], [2, 3]]
        cells = [2, 1]
        diffusion = false
        elasticity = { young = 1, poisson = 0.3, plane = "strain" }

        [boundary.squeezed]
        on = ["top", "bottom"]
        subdomain = "frame"
        pressure = 10
    """
    solve(write("mixed.toml", WALL + frame), ranks=ranks)
    points, u, stress = read_grid("mixed.hdf", "Points", "PointData/u", "PointData/stress")
    in_frame = points[:, 1] >= 2
    np.testing.assert_array_equal(np.isnan(u), in_frame)
    np.testing.assert_allclose(stress, np.where(in_frame[:, None], [0, -10, -3, 0, 0, 0], np.nan), atol=1e-6)


def test_free_body_expands_about_its_centre_in_every_step(blocks, ranks):
    elasticity = 'defaults.elasticity={ young = 1, poisson = 0.3, expansion = 0.01, reference = 0, plane = "stress" }'
    solve(blocks, *settings(elasticity, "time.write_every=5"), ranks=ranks)
    for step, u in enumerate([0, 1, 2]):
        grid = read_with_vtk("blocks.hdf", step)
        points, fields = vtk_to_numpy(grid.GetPoints().GetData()), grid.GetPointData()
        wanted = 0.01 * u * (points - [1, 0.5, 0])
        np.testing.assert_allclose(vtk_to_numpy(fields.GetArray("displacement")), wanted, atol=1e-8)
        np.testing.assert_allclose(vtk_to_numpy(fields.GetArray("von_mises")), 0, atol=1e-7)
