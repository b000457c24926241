"""Joints are what was drawn: rounding closes, a clearance stays open, and what cannot be told is refused."""

import math

import pytest

from cases import gmsh
from conftest import AS_STATED, sciagents, settings, solve, write


def refusal(model, *overrides):
    outcome = sciagents("run", model, *settings(*overrides))
    assert outcome.status == 2, outcome.stderr
    return outcome.stderr


def bars(end, start, scale=1, depth=None):
    """Two bars in series, the first of which ends near where the second starts."""
    shape, low, high = ("box", ", 0", f", {depth}") if depth else ("rectangle", "", "")
    return write(
        "bars.toml",
        f"""
        defaults = {{ diffusion = 1, place.scale = {scale}, element = "p1" }}
        subdomain.a = {{ {shape} = [[0, 0{low}], ["{end}", 1{high}]], size = {0.3 * scale} }}
        subdomain.b = {{ {shape} = [["{start}", 0{low}], [3, 1{high}]], size = {0.4 * scale} }}
        boundary = {{ left = {{ subdomain = "a", value = 3 }}, right = {{ subdomain = "b", value = 0 }} }}
        """,
    )


@pytest.mark.parametrize("scale", [1, 0.0254, 1000])
@pytest.mark.parametrize(("end", "start"), [("0.333333", "1/3"), ("0.666667", "2/3"), ("4/3", "1.33333")])
def test_six_digits_keep_a_straight_joint(end, start, scale):
    flat, solid = solve(bars(end, start, scale)), solve(bars(end, start, scale, depth=1))

    assert flat["boundaries"]["right"]["flow"] == pytest.approx(1, rel=1e-5)
    assert solid["boundaries"]["right"]["flow"] == pytest.approx(scale, rel=1e-5)
    assert flat["warnings"] == solid["warnings"] == []


def test_a_whole_sixth_digit_is_a_gap_and_so_is_less_if_the_model_says_so():
    for summary in [solve(bars(1, 1.00001)), solve(bars(1, 1.000002), *settings("interface.a|b.gap=0"))]:
        assert summary["interfaces"] == {}
        assert "a gap of" in summary["warnings"][0]


def slabs(degrees, digits):
    """The lower slab is typed with this many digits, and the upper one is turned exactly."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    turned = [[x * cos - y * sin, x * sin + y * cos] for x, y in [(0, 0), (0, -0.2), (1.7, -0.2), (1.7, 0)]]
    return write(
        "slabs.toml",
        f"""
        defaults = {{ diffusion = 1, size = 0.07 }}
        subdomain.upper = {{ rectangle = [[0, 0], [1.7, 0.2]], place.rotate = {degrees} }}
        subdomain.lower.polygon = {[[float(f"{it:.{digits}g}") for it in corner] for corner in turned]}
        boundary.top.value = 1
        boundary.cold = {{ where = "y * {cos} - x * {sin} < -0.199", value = 0 }}
        """,
    )


@pytest.mark.parametrize("degrees", [7, 30, 41, 58, 113, 200, 305])
def test_six_digits_keep_a_sloping_joint_whole(degrees):
    summary = solve(slabs(degrees, 6))

    assert summary["interfaces"]["lower|upper"]["measure"] == pytest.approx(1.7, rel=1e-5)
    assert summary["boundaries"]["cold"]["flow"] == pytest.approx(1.7 / 0.4, rel=1e-4)


def test_a_hairline_wedge_is_refused_until_a_gap_settles_it():
    model = slabs(41, 4)

    assert "give `gap = " in refusal(model)
    joined = solve(model, *settings("interface.lower|upper.gap=1e-3"))
    assert joined["boundaries"]["cold"]["flow"] == pytest.approx(1.7 / 0.4, rel=2e-3)


PIN = """\
parameters = { radius = 0.01, shift = 0 }
[subdomain]
pin = { disk = { center = ["0.05 + shift", 0.05], radius = "radius" }, diffusion = 20, reaction = 1, total_source = 1 }
[subdomain.block]
rectangle = [[0, 0], [0.1, 0.1]]
holes = [{ disk = { center = [0.05, 0.05], radius = 0.01 } }]
diffusion = 50
[boundary.right]
value = 0
"""


@pytest.mark.parametrize("element", ["p1", "p2"])
def test_a_clearance_below_the_sag_of_circles_stays_open(element):
    def run(*overrides):
        return solve(write("pin.toml", PIN), *settings(f"defaults.element={element}", *overrides))

    assert run()["boundaries"]["right"]["flow"] == pytest.approx(1, rel=1e-4)
    for overrides in [["radius=0.00999"], ["radius=0.009997"], ["radius=0.00998", "shift=2e-5"]]:
        summary = run(*overrides)
        assert summary["interfaces"] == {}
        assert "a gap of" in summary["warnings"][0]
    assert "a gap of 1e-5 " in run("radius=0.00999")["warnings"][0]
    bridged = run("radius=0.00999", "interface.block|pin.gap=1e-5")
    assert bridged["boundaries"]["right"]["flow"] == pytest.approx(1, rel=1e-4)
    assert bridged["warnings"] == []


@pytest.mark.parametrize("misfit", ["radius=0.01001", "shift=1e-5"])
def test_circles_that_overlap_below_their_sag_are_refused_until_a_gap_joins_them(misfit):
    model = write("pin.toml", PIN)

    assert "`gap = 2e-5`" in refusal(model, misfit)
    joined = solve(model, *settings(misfit, "interface.block|pin.gap=2e-5"))
    assert joined["boundaries"]["right"]["flow"] == pytest.approx(1, rel=1e-4)


CORES = {
    "cylinder": "Cylinder(1) = {0, 0, 0, 0, 0, 1, r};",
    "cone": "Cone(1) = {0, 0, 0, 0, 0, 1, r, r - 0.3};",
    "sphere": "Sphere(1) = {0, 0, 0, r};",
}


def mesh_apart(core, radius, sizes, order=1):
    """A core of this radius in a block whose hollow has the radius 1. Each has its own facets."""
    shape = f'SetFactory("OpenCASCADE");\n{CORES[core]}\n'
    write("core.geo", f"r = {radius};\n{shape}Rotate{{{{0, 0, 1}}, {{0, 0, 0}}, 0.3}} {{ Volume{{1}}; }}\n")
    low, height = (-1.6, 3.2) if core == "sphere" else (0, 1)
    box = f"Box(2) = {{-1.6, -1.6, {low}, 3.2, 3.2, {height}}};"
    write("block.geo", f"r = 1;\n{shape}{box}\nBooleanDifference{{ Volume{{2}}; Delete; }}{{ Volume{{1}}; Delete; }}\n")
    for name, size in zip(["core", "block"], sizes, strict=True):
        gmsh(f"{name}.geo", "-3", "-clmin", size, "-clmax", size, "-order", order)
    return write(
        "pair.toml",
        """
        defaults = { diffusion = 1, element = "p1" }
        subdomain = { core = { mesh = "core.msh", total_source = 1, reaction = 1e-6 }, block.mesh = "block.msh" }
        boundary.cold = { where = "x == 1.6", value = 0 }
        """,
    )


AREAS = {"cylinder": 2 * math.pi, "cone": 1.7 * math.pi * math.hypot(1, 0.3), "sphere": 4 * math.pi}


@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize(("sizes", "order"), [((0.33, 0.43), 1), ((0.5, 0.27), 1), ((0.45, 0.55), 2)], ids=str)
def test_mesh_files_tell_two_facetings_from_a_clearance(core, sizes, order):
    touching = solve(mesh_apart(core, 1, sizes, order), *AS_STATED)
    apart = solve(mesh_apart(core, 0.997, sizes, order), *AS_STATED)

    assert touching["interfaces"]["block|core"]["measure"] == pytest.approx(AREAS[core], rel=0.05)
    assert touching["warnings"] == []
    assert apart["interfaces"] == {}
    assert "a gap of 0.00" in apart["warnings"][0]


@pytest.mark.parametrize("order", [1, 2])
def test_refining_mesh_files_does_not_change_what_touches(order):
    for radius, count in [(1, 1), (0.997, 0)]:
        outcome = sciagents("check", mesh_apart("cylinder", radius, (0.5, 0.6), order), "--refine", 2, "--json")
        assert len(outcome.summary["interfaces"]) == count


ROD = """\
parameters = { bore = 0.15, shift = 0 }
[subdomain]
rod = { disk = { center = ["shift", 0], radius = 0.05 }, total_source = 1000, diffusion = 400 }
tube = { disk = { center = [0, 0], radius = "bore + 0.02" }, holes = [{ disk = { center = [0, 0], radius = "bore" } }] }
[defaults]
diffusion = 400
[interface.gap]
between = ["rod", "tube"]
gap = "bore + shift - 0.0499"
resistance = 0.1
[boundary.out]
where = "x^2 + y^2 > (bore + 0.019)^2"
value = 0
[probe]
skin = { reduce = "mean", interface = "gap", subdomain = "rod" }
"""


@pytest.mark.parametrize("bore", [0.051, 0.15, 1])
@pytest.mark.parametrize("tube", [4, 4e4])
@pytest.mark.parametrize("first", ["rod", "tube"])
def test_the_law_across_a_gap_of_any_width_is_for_the_first_sides_area(bore, tube, first):
    between = [first, "rod" if first == "tube" else "tube"]
    keys = [f"bore={bore}", f"subdomain.tube.diffusion={tube}", f"interface.gap.between={between}"]

    summary = solve(write("rod.toml", ROD), *settings(*keys))

    area = 2 * math.pi * (0.05 if first == "rod" else bore)
    assert summary["interfaces"]["gap"]["measure"] == pytest.approx(area, rel=1e-4)
    assert summary["probes"]["skin"] == pytest.approx(
        100 / area + 500 * math.log(1 + 0.02 / bore) / math.pi / tube, rel=1e-3
    )


def test_a_rod_off_the_centre_still_faces_its_tube_all_round(ranks):
    summary = solve(write("rod.toml", ROD), *settings("shift=0.06"), ranks=ranks)

    assert summary["probes"]["skin"] == pytest.approx(100 / (0.1 * math.pi), rel=2e-3)


@pytest.mark.parametrize("core", ["cylinder", "sphere"])
@pytest.mark.parametrize("conductivity", [1e3, 1e7])
def test_a_wide_gap_between_solids_is_bridged_whole(core, conductivity):
    model = mesh_apart(core, 0.4, (0.13, 0.3))
    keys = [f"interface.core|block.{key}" for key in ["gap=0.61", "resistance=1"]]

    summary = solve(model, *settings(*keys, "defaults.diffusion=1e5", f"subdomain.core.diffusion={conductivity}"))

    area = summary["interfaces"]["core|block"]["measure"]
    assert area == pytest.approx(AREAS[core] * (0.4 if core == "cylinder" else 0.16), rel=0.03)
    assert summary["subdomains"]["core"]["max"] == pytest.approx(1 / area, rel=2e-3)


@pytest.mark.parametrize(("order", "element"), [(1, "p1"), (1, "p2"), (2, "p1"), (2, "p2")])
def test_a_free_body_of_two_facetings_has_no_stress(order, element):
    mesh_apart("cylinder", 1, (0.5, 0.6), order)
    model = f"""
        subdomain = {{ core.mesh = "core.msh", block.mesh = "block.msh" }}
        boundary.oven = {{ rest = true, value = 100 }}
        probe.worst = {{ reduce = "max", of = "von_mises" }}
        [defaults]
        element = "{element}"
        diffusion = 1
        elasticity = {{ young = 2e5, poisson = 0.3, expansion = 1e-5, reference = 0 }}
    """

    summary = solve(write("oven.toml", model))

    assert summary["probes"]["worst"] < 1e-3


@pytest.mark.parametrize("plane", ["stress", "strain"])
def test_a_joint_across_a_gap_turns_and_swells_without_stress(plane):
    model = f"""
        defaults = {{ diffusion = 1, cells = [4, 3], elasticity = {{ young = 2e5, poisson = 0.3, plane = "{plane}" }} }}
        subdomain = {{ a.rectangle = [[0, 0], [1, 1]], b.rectangle = [[1.3, 0], [2, 1]] }}
        interface."a|b" = {{ gap = 0.3, mechanical = "bonded" }}
        boundary.oven = {{ rest = true, value = 100 }}
        boundary.left = {{ subdomain = "a", displacement.x = "-0.01 * y" }}
        boundary.corner = {{ at = [0, 0], displacement.y = 0 }}
        probe.lift = {{ at = [2, 0], of = "disp_y" }}
        probe.shear = {{ reduce = "max", of = "abs(stress_xx) + abs(stress_xy)" }}
    """
    thermal = ["defaults.elasticity.expansion=1e-5", "defaults.elasticity.reference=0"]

    probes = solve(write("link.toml", model), *settings(*thermal))["probes"]

    assert probes["lift"] == pytest.approx(0.02, rel=1e-5)
    assert probes["shear"] < 1e-3


def test_a_large_partition_ratio_converges_from_either_side():
    for ratio in [1e7, 1e-7]:
        summary = solve(bars(1, 1), *settings(f"interface.a|b.ratio={ratio}", "defaults.element=p2"))
        assert summary["boundaries"]["right"]["flow"] == pytest.approx(3 / (1 + 2 * ratio), rel=1e-5)


def test_meshes_match_with_a_law_between_them_too():
    model = bars(1, 1)
    keys = ["subdomain.*.cells=[3, 3]", "interface.a|b.resistance=1"]

    assert sciagents("check", model, "--json", *settings(*keys)).summary["interfaces"]["a|b"]["matching"]
    assert not sciagents("check", model, "--json").summary["interfaces"]["a|b"]["matching"]


@pytest.mark.parametrize(("sizes", "orders"), [((0.09, 0.24), (2, 2)), ((0.06, 0.27), (1, 2)), ((0.11, 0.3), (1, 1))])
def test_two_facetings_of_a_spline_touch_at_its_inflections_too(sizes, orders):
    points = [(1, 0), (0.5, 0.8), (-0.4, 0.5), (-1.1, 0.4), (-0.6, -0.9), (0.4, -0.6)]
    blob = 'SetFactory("OpenCASCADE");' + "".join(
        f"Point({i + 1}) = {{{x}, {y}, 0}};" for i, (x, y) in enumerate(points)
    )
    blob += "Spline(1) = {1:6, 1}; Curve Loop(1) = {1}; Plane Surface(1) = {1};\n"
    frame = "Rectangle(2) = {-2, -2, 0, 4, 4}; BooleanDifference{ Surface{2}; Delete; }{ Surface{1}; Delete; }\n"
    for name, text, size, order in zip("ab", [blob, blob + frame], sizes, orders, strict=True):
        gmsh(write(f"{name}.geo", text), "-2", "-clmin", size, "-clmax", size, "-order", order)
    model = """
        defaults.diffusion = 1
        subdomain = { a.mesh = "a.msh", b.mesh = "b.msh" }
        boundary.air = { rest = true, value = 0 }
    """

    assert solve(write("blob.toml", model))["boundaries"]["air"]["measure"] == pytest.approx(16)


@pytest.mark.parametrize("turn", [0, 0.2, 0.45])
def test_a_coarse_bolt_in_a_clearance_hole_touches_under_its_head_alone(turn):
    write(
        "bolt.geo",
        f"""SetFactory("OpenCASCADE");
        Box(1) = {{-20, -20, 0, 40, 40, 10}}; Cylinder(2) = {{0, 0, 0, 0, 0, 10, 4.5}};
        BooleanDifference(3) = {{ Volume{{1}}; Delete; }}{{ Volume{{2}}; Delete; }};
        Cylinder(4) = {{0, 0, -10, 0, 0, 20, 4}}; Cylinder(5) = {{0, 0, 10, 0, 0, 6, 6.5}};
        BooleanUnion(6) = {{ Volume{{4}}; Delete; }}{{ Volume{{5}}; Delete; }};
        Rotate{{{{0, 0, 1}}, {{0, 0, 0}}, {turn}}} {{ Volume{{6}}; }}
        Physical Volume("plate") = {{3}}; Physical Volume("bolt") = {{6}};
        """,
    )
    gmsh("bolt.geo", "-3")
    model = "defaults = { mesh = 'bolt.msh', diffusion = 1, reaction = 1 }\nsubdomain = { plate = {}, bolt = {} }"

    summary = solve(write("bolt.toml", model))

    # The rims are polygons with as few as seven sides.
    assert summary["interfaces"]["bolt|plate"]["measure"] == pytest.approx(math.pi * (6.5**2 - 4.5**2), rel=0.15)


def test_a_clearance_between_chamfered_flats_stays_open():
    def outline(margin):
        long, short = 1 + margin, 0.7 + 0.4 * margin
        quarter = [(long, short), (short, long)]
        return [[x * a - y * b, x * b + y * a] for a, b in [(1, 0), (0, 1), (-1, 0), (0, -1)] for x, y in quarter]

    model = f"""
        defaults = {{ diffusion = 1, reaction = 1, size = 0.3 }}
        subdomain.key.polygon = {outline(0)}
        subdomain.hub = {{ rectangle = [[-2, -2], [2, 2]], holes = [{{ polygon = {outline(2e-4)} }}] }}
    """
    assert solve(write("key.toml", model))["interfaces"] == {}
