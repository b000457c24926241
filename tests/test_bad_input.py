"""Bad input is exit 2, with its place and cause printed once on any number of ranks, and nothing is written."""

import re
import shutil
from pathlib import Path

import pytest

from cases import CASES, gmsh
from conftest import BLOCKS, WALL, sciagents, write

# What to replace in WALL, with what, and the message.
SLIPS = {
    "syntax": ("hot = 4", "hot = = 4", r"wall\.toml:2: "),
    "misspelt key": ("diffusion = 3", "diffusion = 3\nsorce = 1", r"wall\.toml:13: .*sorce.*source"),
    "solver without a command": ("diffusion = 3", "diffusion = 3\nsolver = {}", r"wall\.toml:10: .*no `command`"),
    "unknown name": ('"hot"', '"hott"', r"wall\.toml:20: .*hott.*hot"),
    "negative diffusion": ("diffusion = 3", "diffusion = -3", r"wall\.toml:12: .*positive"),
    "includes itself": ("[parameters]", 'include = ["wall.toml"]\n[parameters]', r"wall\.toml:1: .*includes itself"),
    "overlap": ("[[1, 0], [2, 1]]", "[[0.5, 0], [2, 1]]", r"wall\.toml:\d+: .*overlap"),
    "probe outside": ("at = [1, 0.5]", "at = [3, 0.5]", r"wall\.toml:22: .*joint.*outside"),
    "too large": ("cells = [5, 5]", "cells = [5000000, 5000000]", r"wall\.toml:\d+: .*stone.*memory"),
    "face claimed twice": ("[boundary.right]", '[boundary.right]\non = "left"', r"wall\.toml:19: .*both set u"),
}

# What to add to BLOCKS, from its line 23 on, and the message.
ADDITIONS = {
    "radiation on no scale": ("[boundary.left]\nradiation = 1\nambient = 0", ":24: .*absolute_zero"),
    "parts that do not touch": (
        '[interface.joint]\nbetween = ["a", "c"]\nresistance = 1\n[subdomain.c]\nrectangle = [[2, 0], [3, 1]]',
        ':23: .*"a" and "c" do not touch',
    ),
    "table that turns back": ("[table.k]\npoints = [[0, 1], [2, 1], [1, 1]]", ":24: .*must increase.* 1 follows 2"),
    "free body out of balance": (
        '[defaults.elasticity]\nyoung = 1\npoisson = 0.3\nplane = "strain"\n[boundary.left]\npressure = 1',
        r':\d+: .*"a", "b" do not balance',
    ),
}

PIPE = """
[subdomain.pipe]
mesh = "pipe.msh"
group = ["liner", "steel"]
diffusion = 1

[boundary.bore]
value = 1
"""


def assert_refused(arguments, message, ranks=None):
    outcome = sciagents(*arguments, ranks=ranks)
    assert (outcome.status, outcome.stdout) == (2, ""), outcome.stderr
    assert len(outcome.errors) == 1, outcome.stderr
    assert re.search(message, outcome.errors[0])
    assert not list(Path().glob("*.hdf*"))


def mesh_pipe(*options):
    gmsh(shutil.copy(CASES / "steady/lined-pipe.geo", "."), "-2", "-clscale", 4, "-o", "pipe.msh", *options)
    write("pipe.toml", PIPE)
    return Path("pipe.msh")


@pytest.mark.parametrize("slip", SLIPS)
def test_slip_in_the_model(slip, ranks):
    right, wrong, message = SLIPS[slip]
    assert_refused(["run", write("wall.toml", WALL.replace(right, wrong)), "--json"], message, ranks)


@pytest.mark.parametrize("slip", SLIPS)
def test_check_refuses_what_run_refuses(slip):
    right, wrong, message = SLIPS[slip]
    assert_refused(["check", write("wall.toml", WALL.replace(right, wrong))], message)


@pytest.mark.parametrize("addition", ADDITIONS)
def test_slip_in_the_physics(addition, ranks):
    text, message = ADDITIONS[addition]
    assert_refused(["run", write("blocks.toml", BLOCKS + text), "--json"], r"blocks\.toml" + message, ranks)


@pytest.mark.parametrize("key", ["capacity", "initial"])
def test_transient_part_that_lacks_a_key(key, ranks):
    model = write("blocks.toml", BLOCKS.replace(f"{key} =", "# "))
    message = rf"blocks\.toml:12: subdomain\.b: has no `{key}`"
    assert_refused(["run", model, "--set", f"subdomain.a.{key}=1"], message, ranks)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("T;k\n0;1\n2;2\n1;3\n", r"k\.csv:4: .*must increase"),
        ("T,k\n1,5,2\n2,5,3\n", r"k\.csv:2: .*ambiguous separator"),
        ("T;k\n1;1.234\n2;2.345\n", r"k\.csv:2: .*decimal or group thousands"),
    ],
    ids=["order", "separator", "decimal-mark"],
)
def test_slip_in_a_table_file(rows, message, ranks):
    write("k.csv", rows)
    assert_refused(["run", write("blocks.toml", BLOCKS + '[table.k]\nfile = "k.csv"')], message, ranks)


@pytest.mark.parametrize("ranks", [1, 2, 7])
def test_all_errors_of_a_file_come_together(ranks):
    model = write("wall.toml", WALL.replace("diffusion = 3", "diffusion = -3").replace('"hot"', '"hott"'))
    outcome = sciagents("run", model, ranks=ranks)
    assert outcome.status == 2
    assert [error.split()[1] for error in outcome.errors] == ["wall.toml:12:", "wall.toml:20:"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.toml"], r"absent\.toml: cannot read"),
        (["wall.toml", "--jsn"], "--jsn"),
        (["wall.toml", "--set", "hott=1"], "--set hott=1: .*hot"),
        (["wall.toml", "--refine", 40], "memory"),
        (["wall.toml", "-o", "wall.toml"], "would replace a file of the model"),
    ],
    ids=["model", "option", "set", "refine", "output"],
)
def test_slip_on_the_command_line(wall, arguments, message, ranks):
    assert_refused(["run", *arguments], message, ranks)
    assert Path(wall).read_text() == WALL


@pytest.mark.parametrize("encoding", [[], ["-bin"]], ids=["text", "binary"])
@pytest.mark.parametrize("version", ["msh22", "msh41"])
def test_mesh_file_cut_short(version, encoding, ranks):
    mesh = mesh_pipe("-format", version, *encoding)
    whole = mesh.read_bytes()
    for section in (b"$EndNodes", b"$EndElements"):
        mesh.write_bytes(whole[: whole.index(section) - 100])
        assert_refused(["run", "pipe.toml"], r"pipe\.msh(:|, byte )\d+: ", ranks)


@pytest.mark.parametrize("count", [3, 10**15])
@pytest.mark.parametrize("section", ["Nodes", "Elements"])
@pytest.mark.parametrize(("version", "before_count"), [("msh22", ""), ("msh41", r"\d+ ")], ids=["msh22", "msh41"])
def test_mesh_file_that_lies_about_a_count(version, before_count, section, count, ranks):
    mesh = mesh_pipe("-format", version)
    mesh.write_text(re.sub(rf"(\${section}\n{before_count})\d+", rf"\g<1>{count}", mesh.read_text()))
    assert_refused(["run", "pipe.toml"], r"pipe\.msh:\d+: ", ranks)


def test_cell_group_that_no_subdomain_uses(ranks):
    mesh_pipe()
    assert_refused(["run", "pipe.toml", "--set", "subdomain.pipe.group=liner"], "steel.*ignore_groups", ranks)


@pytest.mark.parametrize("words", [["--set\u00a0hot=8"], ["--set", "hot=1\u00a0000"], ["--refine", "1\u00a0"]])
def test_a_no_break_space_in_a_command_is_named(wall, words):
    outcome = sciagents("run", wall, *words)
    assert (outcome.status, "a no-break space (U+00A0)" in outcome.stderr) == (2, True)
