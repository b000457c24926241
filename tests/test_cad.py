"""Solids from STEP and BREP files, through the real Gmsh."""

import json
import math
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from cases import gmsh
from conftest import AS_STATED, running, sciagents, settings, solve, wait_until, write

# In millimetres: a block, and two equal pins that stand on it.
PINS = "Box(1) = {0, 0, 0, 40, 20, 5}; Cylinder(2) = {10, 10, 5, 0, 0, 20, 4}; Cylinder(3) = {30, 10, 5, 0, 0, 20, 4};"
MODEL = """\
defaults = { cad = "parts.step", place.scale = 0.001, diffusion = 100 }

[subdomain]
block = {}
"pin*" = { total_source = 2 }

[boundary.foot]
where = "z == 0"
value = 0
"""


def draw(shapes, solids=(), faces=(), name="parts.step"):
    """Writes a CAD file. A STEP file gets these names for its first solids and faces."""
    gmsh(write("parts.geo", f'SetFactory("OpenCASCADE");\n{shapes}\n'), "-0", "-o", name)
    text = Path(name).read_text(encoding="utf-8")
    for kind, names in (("MANIFOLD_SOLID_BREP", solids), ("ADVANCED_FACE", faces)):
        for own in names:
            text = text.replace(f"{kind}(''", f"{kind}('{own}'", 1)
    write(name, text)


def check(model, *arguments, **options):
    outcome = sciagents("check", model, "--json", *arguments, **options)
    assert outcome.status == 0, outcome.stderr
    return outcome.summary


def refusal(model, *arguments, **options):
    outcome = sciagents("run", model, *arguments, **options)
    assert outcome.status == 2, outcome.stderr
    return "\n".join(outcome.errors)


def wrapped_gmsh(lines):
    """An environment in which `gmsh` runs these lines of the shell first."""
    Path("bin").mkdir()
    Path(write("bin/gmsh", f'#!/bin/sh\n{lines}\nexec {shutil.which("gmsh")} "$@"\n')).chmod(0o755)
    return {"PATH": f"{Path('bin').resolve()}:{os.environ['PATH']}"}


@pytest.fixture
def pins():
    draw(PINS, ["block", "pin_a", "pin_b"], ["west"])
    return write("pins.toml", MODEL)


def test_solids_go_by_their_names_and_touch_over_their_true_areas(pins, ranks):
    summary = solve(pins, *settings("solve.accuracy=0.05"), ranks=ranks)

    assert list(summary["subdomains"]) == ["block", "pin_a", "pin_b"]
    assert summary["boundaries"]["foot"]["flow"] == pytest.approx(4, rel=1e-3)
    joints = [summary["interfaces"][f"block|{pin}"] for pin in ("pin_a", "pin_b")]
    assert [joint["measure"] for joint in joints] == pytest.approx([math.pi * 0.004**2] * 2, rel=5e-4)


def test_results_are_the_same_on_any_rank_count(pins):
    alone, shared = (solve(pins, *AS_STATED, ranks=ranks)["subdomains"] for ranks in (None, 3))
    assert [part["max"] for part in shared.values()] == pytest.approx(
        [part["max"] for part in alone.values()], rel=1e-6
    )


def test_faces_are_picked_by_name_and_by_number(pins):
    for pick in ('"west"', "1"):
        model = write("west.toml", f"{MODEL}[boundary.side]\non = {pick}\nvalue = 1\n")
        assert check(model)["boundaries"]["side"]["measure"] == pytest.approx(0.02 * 0.005)


def test_check_shows_volumes_and_extents(pins):
    block, pin, _ = check(pins)["subdomains"].values()

    assert [block["measure"], pin["measure"]] == pytest.approx([4e-6, math.pi * 0.004**2 * 0.02], rel=1e-3)
    assert block["bounds"] == [pytest.approx([0, 0, 0], abs=1e-12), pytest.approx([0.04, 0.02, 0.005])]
    assert re.search(r"block +4e-6 +0.04 x 0.02 x 0.005", sciagents("check", pins).stdout)


def test_first_model_lists_the_solids_and_solves(pins):
    Path("models").mkdir()
    for model in ("first.toml", "models/first.toml"):
        assert sciagents("new", model, "--from", "parts.step").status == 0
        assert "# volume 4e-6; 0.04 x 0.02 x 0.005" in Path(model).read_text()
        assert solve(model)["probes"]["hottest"] == pytest.approx(20)


def test_brep_file_has_numbered_solids_in_its_own_unit():
    draw("Sphere(1) = {0, 0, 0, 2};", name="ball.brep")
    model = """\
subdomain.ball = { cad = "ball.brep", solid = 1, diffusion = 1, source = 6 }
boundary.skin = { rest = true, value = 0 }
probe.centre.at = [0, 0, 0]
"""
    summary = solve(write("ball.toml", model))
    assert abs(summary["probes"]["centre"] - 4) <= summary["uncertainty"]["probes"]["centre"] <= 0.02


def test_refinement_follows_the_true_surface():
    draw("Sphere(1) = {0, 0, 0, 2};")
    model = write(
        "ball.toml",
        'subdomain.ball = { cad = "parts.step", diffusion = 1, size = 1.5, element = "p2" }\n'
        "boundary.skin = { rest = true, value = 0 }\n",
    )
    areas = [check(model, "--refine", n, *AS_STATED)["boundaries"]["skin"]["measure"] for n in (0, 1)]
    coarse, fine = (abs(area - 16 * math.pi) for area in areas)
    assert fine < coarse / 12


def test_plate_with_a_narrow_bore_under_its_face_needs_no_straightening():
    draw("Box(1) = {0, 0, 0, 60, 46, 8}; Cylinder(2) = {0, 20, 4, 60, 0, 0, 2.5};"
         "BooleanDifference{Volume{1}; Delete;}{Volume{2}; Delete;}")  # fmt: skip
    model = 'subdomain.plate = { cad = "parts.step", diffusion = 1 }\nboundary.skin = { rest = true, value = 0 }\n'
    assert check(write("plate.toml", model))["warnings"] == []


def test_flush_faces_with_bores_of_two_sizes_touch_and_do_not_overlap():
    plates = "".join(
        f"Box({i}) = {{-15, -15, {5 * i}, 30, 30, 5}}; Cylinder(9) = {{0, 0, 0, 0, 0, 20, {radius}}};"
        f"BooleanDifference{{Volume{{{i}}}; Delete;}}{{Volume{{9}}; Delete;}}"
        for i, radius in ((1, 3), (2, 3.2))
    )
    draw(plates)
    model = 'subdomain."*" = { cad = "parts.step", diffusion = 1 }\nboundary.skin = { rest = true, value = 0 }\n'
    joint = check(write("plates.toml", model))["interfaces"]["solid_1|solid_2"]
    assert joint["measure"] == pytest.approx(900 - math.pi * 3.2**2, rel=1e-4)


def test_cone_is_not_refined_without_end_at_its_tip():
    draw("Cone(1) = {0, 0, 0, 0, 0, 20, 10, 0};")
    model = 'subdomain.cone = { cad = "parts.step", diffusion = 1 }\nboundary.skin = { rest = true, value = 0 }\n'
    cone = check(write("cone.toml", model))["subdomains"]["cone"]
    assert cone["measure"] == pytest.approx(2000 * math.pi / 3, rel=1e-3)
    assert cone["unknowns"] < 20_000


def test_equal_solids_are_meshed_once_and_then_come_from_the_cache(pins):
    env = wrapped_gmsh(f"echo >> {Path('calls').resolve()}") | {"SCIAGENTS_DATA": str(Path("data").resolve())}
    first = check(pins, env=env, ranks=3)
    # One call lists the solids, and one meshes each shape.
    assert Path("calls").read_text() == "\n" * 3
    assert check(pins, env=env, ranks=3)["unknowns"] == first["unknowns"]
    assert Path("calls").read_text() == "\n" * 3

    draw(PINS.replace("40, 20", "50, 20"), ["block", "pin_a", "pin_b"])
    assert check(pins, env=env)["subdomains"]["block"]["measure"] == pytest.approx(5e-6)


def test_names_stay_text():
    name = 'x"; SystemCall "touch hit"; //'
    draw("Box(1) = {0, 0, 0, 1, 1, 1}; Box(2) = {1, 0, 0, 1, 1, 1};", [name, "$(touch hit)"])
    Path("parts.step").rename(path := name.replace("/", "") + ".step")

    assert sciagents("new", "--from", path).status == 0
    assert len(solve("model.toml")["interfaces"]) == 1
    assert json.dumps(path) in Path("model.toml").read_text()
    assert not list(Path().rglob("hit"))


def test_unused_solid_is_refused_until_it_is_ignored(pins):
    text = MODEL.replace('"pin*"', "pin_a")
    assert re.search(r'"pin_b" \(3\).*ignore_solids', refusal(write("some.toml", text)))
    assert list(check(write("some.toml", 'ignore_solids = ["pin_b"]\n' + text))["subdomains"]) == ["block", "pin_a"]


def test_misspelt_solid_is_refused_with_the_nearest_name(pins):
    assert "did you mean `block`" in refusal(write("typo.toml", MODEL.replace("block =", "blok =")))


@pytest.mark.parametrize("subdomains", ["a = {}\nb = {}", "both.solid = [1, 2]"])
def test_solids_that_overlap_are_refused_by_name(subdomains):
    draw("Box(1) = {0, 0, 0, 2, 2, 2}; Cylinder(2) = {1, 1, 1.5, 0, 0, 2, 0.5};", ["a", "b"])
    model = (
        'defaults = { cad = "parts.step", diffusion = 1 }\nboundary.skin = { rest = true, value = 0 }\n[subdomain]\n'
    )
    assert re.search(r'"a".*"b".*overlap|overlap.*"[ab]"', refusal(write("model.toml", model + subdomains)))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: "solid part\nendsolid\n", "neither a STEP nor a BREP"),
        (lambda text: "", "neither a STEP nor a BREP"),
        (lambda text: text[: len(text) // 2], "export"),
    ],
    ids=["stl", "empty", "cut short"],
)
def test_unreadable_file_is_refused(pins, spoil, cause):
    write("parts.step", spoil(Path("parts.step").read_text()))
    assert re.search(rf"pins.toml:1.*parts.step.*{cause}", refusal(pins))


def test_file_of_surfaces_is_refused(pins):
    draw("Disk(1) = {0, 0, 0, 1};")
    assert "holds no solid" in refusal(pins)


def test_missing_gmsh_is_refused_with_how_to_install_it(pins):
    Path("bin").mkdir()
    for program in ("timeout", "orted", "ssh"):
        if found := shutil.which(program):
            Path("bin", program).symlink_to(found)
    assert "apt install gmsh" in refusal(pins, env={"PATH": str(Path("bin").resolve())})


def test_solid_that_gmsh_cannot_mesh_is_refused_by_name(pins):
    env = wrapped_gmsh('grep -q "Mesh 3" script.geo && { echo "Error : PLC error"; exit 1; }')
    assert re.search(r'cannot mesh solid "block" \(1\).*PLC error.*repair', refusal(pins, env=env))


def is_gone(pid):
    stat = Path(f"/proc/{pid}/stat")
    return not stat.exists() or ") Z" in stat.read_text()


def test_gmsh_has_a_time_limit(pins):
    env = wrapped_gmsh(f"echo $$ > {Path('pid').resolve()}; exec sleep 1000") | {"SCIAGENTS_GMSH_SECONDS": "0.5"}
    assert "time limit of 0.5 s" in refusal(pins, env=env)
    assert is_gone(int(Path("pid").read_text()))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=["term", "kill"])
def test_gmsh_does_not_outlive_the_job(pins, number):
    env = wrapped_gmsh(
        f"echo $$ > {Path('new').resolve()}; mv {Path('new').resolve()} {Path('pid').resolve()}; exec sleep 1000"
    )
    with running(pins, until=("",), env=env | {"TMPDIR": str(Path.cwd())}) as job:
        wait_until(Path("pid").exists)
        job.signal(number)
        assert job.outcome().status != 0
    wait_until(lambda: is_gone(int(Path("pid").read_text())))
