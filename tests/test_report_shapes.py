"""The picture of the report: its cuts through 3D models, and what thinning does to shapes and fields."""

import numpy as np
import pytest
from scipy.spatial import ConvexHull
from test_report import STACK, area, browse, read_out, report, unpack
from test_result_grid import MODEL, SHAPES

from cases import gmsh
from conftest import solve, write

# Eight fields at 41 steps leave room for about 5,000 points.
CROWDED = """
element = "p1"
{}
[time]
end = 40
step = 1
write_every = 1
""".format("".join(f"field.f{it} = {{ capacity = 1, initial = '1 - x^2 - y^2' }}\n" for it in range(4)))
ROUND = """
SetFactory("OpenCASCADE");
Cylinder(1) = {0, 0, 0, 0, 0, 0.4, 1};
Cylinder(2) = {0.5, 0, 0, 0, 0, 0.4, 0.1};
BooleanDifference(3) = {Volume{1}; Delete;}{Volume{2}; Delete;};
Sphere(4) = {0, 0, 1, 0.3};
Mesh.MeshSizeFromCurvature = 90;
Mesh.MeshSizeExtendFromBoundary = 0;
Mesh.MeshSizeMax = 0.15;
"""
# u = 1 - x^2 - y^2 - z^2 peaks inside the block. The foil lies between any two even planes.
HEATED = """
[defaults]
diffusion = 1
source = 6
element = "p2"

[subdomain]
block = { box = [[-0.3, -0.6, -0.2], [0.7, 0.4, 0.8]], cells = [5, 5, 5] }
foil = { box = [[-0.3, -0.6, 0.8], [0.7, 0.4, 0.801]], cells = [5, 5, 1] }

[boundary.all]
rest = true
value = "1 - x^2 - y^2 - z^2"
"""


def edges_of(triangles):
    """The different edges, and how many triangles have each."""
    return np.unique(np.sort(triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)), axis=0, return_counts=True)


def test_cuts_hold_the_field_inside_and_find_its_peak_and_a_foil():
    solve(write("heated.toml", HEATED))
    picture = report("heated.hdf")["picture"]
    for index, plane in enumerate(picture["planes"]):
        points, triangles, [u] = unpack(picture, plane=index)
        at = points[triangles.ravel()]
        np.testing.assert_allclose(at[:, plane["axis"]], plane["at"], atol=1e-6)
        assert area(points, triangles) == pytest.approx(1 if plane["axis"] == 2 else 1.001, rel=1e-5)
        # Straight interpolation along a diagonal of the nodes' lattice errs by up to 3 h^2 / 4.
        np.testing.assert_allclose(u[triangles.ravel()], 1 - (at**2).sum(axis=1), atol=0.0076)
    along = [[plane["at"] for plane in picture["planes"] if plane["axis"] == axis] for axis in range(3)]
    assert [planes[0] for planes in along] == pytest.approx([0, 0, 0], abs=1e-9)
    assert (min(map(len, along)) >= 15, max(along[2])) == (True, pytest.approx(0.8005))


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("shape", ["tetrahedron", "hexahedron", "prism"])
def test_cuts_through_every_kind_of_cell_are_whole(shape, order):
    gmsh(write("part.geo", SHAPES[shape].geometry), "-3")
    solve(write("part.toml", MODEL.format(order=order, z="z")))
    picture = report("part.hdf")["picture"]
    assert len(picture["planes"]) >= 45
    for index, plane in enumerate(picture["planes"]):
        points, triangles, _ = unpack(picture, plane=index)
        hull = ConvexHull(np.delete(points[triangles.ravel()], plane["axis"], axis=1))
        assert area(points, triangles) == pytest.approx(2 if plane["axis"] == 2 else hull.volume, rel=1e-5)
        edges, counts = edges_of(triangles)
        outline = np.linalg.norm(np.diff(points[edges[counts == 1]], axis=1), axis=2).sum()
        assert outline == pytest.approx(hull.area, rel=1e-5)


def test_thinning_keeps_a_drum_a_bore_and_a_ball_round():
    gmsh(write("round.geo", ROUND), "-3")
    solve(write("round.toml", f'[subdomain.a]\nmesh = "round.msh"\n{CROWDED}'))
    picture = report("round.hdf")["picture"]
    points, triangles, _ = unpack(picture, "f0")
    assert 2 * picture["vertices"][0] < picture["vertices"][1]
    assert set(edges_of(triangles)[1]) == {2}
    corners = points[triangles]
    samples = np.concatenate([(corners + np.roll(corners, 1, axis=1)) / 2, corners.mean(axis=1, keepdims=True)], axis=1)
    for centre, radius, surface in [([0, 0], 1, 0.8), ([0.5, 0], 0.1, 0.08), ([0, 0, 1], 0.3, 0.36)]:
        off = [abs(np.linalg.norm(it[..., : len(centre)] - centre, axis=2) / radius - 1) for it in (corners, samples)]
        is_on = (off[0] < 1e-4).all(axis=1) & (np.ptp(corners[..., 2], axis=1) > 1e-6)
        assert area(points, triangles[is_on]) == pytest.approx(np.pi * surface, rel=0.005)
        assert off[1][is_on].max() < 0.01


def test_thinning_keeps_a_disc_and_its_hole_round_and_the_field_true():
    shape = "disk = { center = [0, 0], radius = 1 }\nholes = [{ disk = { center = [0.5, 0], radius = 0.1 } }]"
    solve(write("disc.toml", f"[subdomain.a]\n{shape}\nsize = 0.013\n{CROWDED}"))
    picture = report("disc.hdf")["picture"]
    points, triangles, field = unpack(picture, "f0")
    assert 2 * picture["vertices"][0] < picture["vertices"][1]
    edges, counts = edges_of(triangles)
    x, y, _ = points[edges[counts == 1]].mean(axis=1).T
    assert np.minimum(abs(np.hypot(x, y) - 1), abs(np.hypot(x - 0.5, y) / 0.1 - 1)).max() < 0.005
    x, y, _ = points[triangles].mean(axis=1).T
    np.testing.assert_allclose(field[-1][triangles].mean(axis=1), 1 - x**2 - y**2, atol=0.005)


@pytest.mark.slow
def test_browser_slides_a_cut_through_the_parts():
    solve(write("stack.toml", STACK))
    report("stack.hdf")
    readouts, _ = browse("""await set("#cut", "along y", "change"); const seen = [];
        for (const stop of [2, 11]) { await set("#plane", stop, "input"); seen.push([$("#position").value, hover(0.45, 0.65)]); }
        await set("#cut", "along z", "change"); await set("#plane", 3, "input"); $("#face").click(); await drawn();
        return [...seen, [$("#position").value, hover(0.6, 0.3)]]""")  # noqa: E501
    assert [position for position, _ in readouts] == ["y = 0.19", "y = 0.75", "z = 0.5"]
    for position, text in readouts:
        u, at, _ = read_out(text)
        assert at["xyz".index(position[0])] == pytest.approx(float(position[4:]))
        assert u == pytest.approx(at @ [1, 2, 3], abs=5e-3)
