"""The group /VTKHDF as VTK sees it, for every shape of cell at both orders."""

from typing import NamedTuple

import h5py
import numpy as np
import pytest
from test_report import report, unpack
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonCore import reference
from vtkmodules.vtkFiltersVerdict import vtkCellSizeFilter

from cases import gmsh
from conftest import read_grid, read_with_vtk, settings, solve, write

# A 2 by 1 parallelogram, and the slanted block of height 1.5 above it. Cells are affine, so quadratics are exact.
BASE = """
Point(1) = {0, 0, 0}; Point(2) = {2, 0, 0}; Point(3) = {2.3, 1, 0}; Point(4) = {0.3, 1, 0};
Line(1) = {1, 2}; Line(2) = {2, 3}; Line(3) = {3, 4}; Line(4) = {4, 1};
Curve Loop(1) = {1:4}; Plane Surface(1) = {1};
Mesh.MeshSizeMax = 0.5;
"""
QUADRANGLES = BASE + "Transfinite Curve{1:4} = 4; Transfinite Surface{1}; Recombine Surface{1};\n"
LAYERS = "Extrude {0.2, 0.1, 1.5} { Surface{1}; Layers{3}; Recombine; }\n"


class Shape(NamedTuple):
    geometry: str
    dim: int
    vtk_types: tuple[int, int]


SHAPES = {
    "triangle": Shape(BASE, 2, (5, 22)),
    "quadrangle": Shape(QUADRANGLES, 2, (9, 28)),
    "tetrahedron": Shape(BASE + "Extrude {0.2, 0.1, 1.5} { Surface{1}; }\n", 3, (10, 24)),
    "hexahedron": Shape(QUADRANGLES + LAYERS, 3, (12, 29)),
    "prism": Shape(BASE + LAYERS, 3, (73, 73)),
}

MODEL = """
[solve]
tolerance = 1e-12

[subdomain.part]
mesh = "part.msh"
diffusion = 2
element = "p{order}"
split = 3

[boundary.all]
rest = true
value = "1 + x - 2 * y + 3 * {z} + ({order} - 1) * (x^2 - y^2 + x * y + (y - x) * {z})"
"""


def field(points, order):
    """MODEL's boundary value, which is harmonic and of the element's order, and its flux."""
    x, y, z = np.transpose(points)
    u = 1 + x - 2 * y + 3 * z + (order - 1) * (x**2 - y**2 + x * y + (y - x) * z)
    gradient = np.array([1, -2, 3]) + (order - 1) * np.transpose([2 * x + y - z, x - 2 * y + z, y - x])
    return u, -2 * gradient


def cell_sizes(grid, dim):
    sizes = vtkCellSizeFilter()
    sizes.SetInputData(grid)
    sizes.Update()
    return vtk_to_numpy(sizes.GetOutput().GetCellData().GetArray("Area" if dim == 2 else "Volume"))


def interpolate_in_cells(grid):
    """A point off the nodes and the symmetry planes of each cell, and u there, both by VTK's shape functions."""
    u = vtk_to_numpy(grid.GetPointData().GetArray("u"))
    points, values = [], []
    for index in range(grid.GetNumberOfCells()):
        cell = grid.GetCell(index)
        nodes = [cell.GetPointId(node) for node in range(cell.GetNumberOfPoints())]
        point, weights = [0.0] * 3, [0.0] * len(nodes)
        cell.EvaluateLocation(reference(0), [0.17, 0.29, 0.37], point, weights)
        points.append(point)
        values.append(u[nodes] @ weights)
    return points, values


@pytest.mark.parametrize(("mesh_order", "order"), [(1, 1), (1, 2), (2, 2), (2, 1)])
@pytest.mark.parametrize("name", SHAPES)
def test_vtk_rebuilds_the_body_and_the_field(name, mesh_order, order, capfd):
    shape = SHAPES[name]
    gmsh(write("part.geo", shape.geometry), f"-{shape.dim}", "-order", mesh_order)
    solve(write("part.toml", MODEL.format(order=order, z="z" if shape.dim == 3 else 0)))

    grid = read_with_vtk("part.hdf")
    assert capfd.readouterr().err == ""
    types = {grid.GetCellType(cell) for cell in range(grid.GetNumberOfCells())}
    assert types == {shape.vtk_types[max(order, mesh_order) - 1]}

    sizes = cell_sizes(grid, shape.dim)
    assert sizes.min() > 0
    assert sizes.sum() == pytest.approx(2 if shape.dim == 2 else 3)

    points, values = interpolate_in_cells(grid)
    np.testing.assert_allclose(values, field(points, order)[0], atol=1e-9)

    flux = field(vtk_to_numpy(grid.GetPoints().GetData()), order)[1]
    flux[:, shape.dim :] = 0
    np.testing.assert_allclose(vtk_to_numpy(grid.GetPointData().GetArray("flux")), flux, atol=1e-8)


@pytest.mark.parametrize(("order", "plain_wedge"), [(1, 13), (2, 32)])
def test_prisms_are_drawn_whichever_type_they_were_written_with(order, plain_wedge):
    gmsh(write("part.geo", SHAPES["prism"].geometry), "-3")
    solve(write("part.toml", MODEL.format(order=order, z="z")))
    # Written anew, as the first release did: with the plain wedges.
    with h5py.File("part.hdf") as result, h5py.File("old.hdf", "w") as old:
        for group in result:
            result.copy(group, old)
        old["VTKHDF/Types"][...] = plain_wedge
    for name in ("part.hdf", "old.hdf"):
        points, triangles, _ = unpack(report(name)["picture"])
        assert np.linalg.det(points[triangles]).sum() / 6 == pytest.approx(3, rel=1e-5)


def test_vtk_tells_subdomains_of_different_orders_apart(wall, ranks):
    solve(wall, *settings("subdomain.stone.rectangle=[[1, 0], [4, 1]]", "defaults.split=2"), ranks=ranks)
    grid = read_with_vtk("wall.hdf")
    subdomain = vtk_to_numpy(grid.GetCellData().GetArray("subdomain"))
    assert np.bincount(subdomain, weights=cell_sizes(grid, 2)) == pytest.approx([1, 3])
    points, values = interpolate_in_cells(grid)
    np.testing.assert_allclose(values, np.interp(np.array(points)[:, 0], [0, 1, 4], [0, 2, 4]), atol=1e-7)


def test_h5py_needs_no_knowledge_of_the_ranks(wall, ranks):
    solve(wall, ranks=ranks)
    points, u, nodes, offsets, subdomain = read_grid(
        "wall.hdf", "Points", "PointData/u", "Connectivity", "Offsets", "CellData/subdomain"
    )
    np.testing.assert_allclose(u, np.interp(points[:, 0], [0, 1, 2], [0, 3, 4]), atol=1e-7)
    assert set(nodes) == set(range(9 * 9 + 11 * 11))
    assert list(subdomain) == [int(points[cell, 0].mean()) for cell in np.split(nodes, offsets[1:-1])]


def test_header_is_the_one_that_paraview_5_11_needs(wall):
    solve(wall)
    with h5py.File("wall.hdf") as file:
        header = file["VTKHDF"].attrs
        assert header["Type"] == b"UnstructuredGrid"
        assert header.get_id("Type").dtype == "S16"
        assert list(header["Version"]) == [1, 0]
