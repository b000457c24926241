"""Runs that start from the steady state or from an earlier result, `--steady`, and the command `probe`."""

import math

import pytest

from conftest import AS_STATED, sciagents, settings, solve, write
from sciagents import Result

# With k = 1 + u, the steady state has u + u^2 / 2 = 4 x. At t = 0 the ends are insulated, and the bar levels out.
BAR = """\
time = { end = 3 }
probe = { first = { at = [0.375, 0], over_time = "min" }, last.at = [0, 0] }

[subdomain.bar]
rectangle = [[0, 0], [1, 0.1]]
diffusion = "1 + u"
capacity = 1
initial = "steady"

[boundary]
left = { convection = "if(t >= 0, 0, 1e9)", ambient = 0 }
right = { convection = "if(t >= 0, 0, 1e9)", ambient = "if(t < 0, 2, 0)" }
"""

# u = x^2 in `a` and 3 + x^2 in `b`, times 1 + t. Second-order cells hold that exactly.
SOAK = """\
parameters.zero = 273
time = { end = 2, step = 1 }
solve.accuracy = false
defaults = { element = "p2", cells = [3, 2] }
subdomain.a = { rectangle = [[-1, 0], [0, 1]], given = "x^2 * (1 + t)" }
subdomain.b = { rectangle = [[0, 0], [1, 1]], given = "(3 + x^2) * (1 + t)" }
"""

# The same parts on other meshes, insulated from each other.
LATER = """\
time = { end = 1, step = 1 }
solve.accuracy = false
defaults = { diffusion = 1, capacity = 1, element = "p2", size = 0.3, initial = { from = "soak.hdf" } }
subdomain.a.polygon = [[-1, 0], [0, 0], [0, 1], [-1, 1]]
subdomain.b.rectangle = [[0, 0], [1, 1]]
interface.gap = { between = ["a", "b"], transfer = 0 }
probe.mean = { reduce = "mean", each = "*" }
"""


@pytest.fixture
def soak():
    solve(write("soak.toml", SOAK))
    return "soak.hdf"


def test_a_nonlinear_bar_starts_from_its_state_before_the_jump(ranks):
    summary = solve(write("bar.toml", BAR), ranks=ranks)
    assert abs(summary["probes"]["last"] - 7 / 6) <= summary["uncertainty"]["probes"]["last"] <= 0.01
    with Result("bar.hdf") as result:
        assert result.history("first")[0, 0] == pytest.approx(1, abs=0.005)


def test_a_field_with_its_own_start_keeps_it_while_the_others_settle():
    # Before t = 0 the charge is 1, so V = x heats the bar evenly, and u = x (1 - x) / 2.
    model = """\
time = { end = 0.1, step = 0.1 }
probe = { middle.at = [0.5, 0], charge = { of = "c", reduce = "mean" } }
boundary.left = { value = 0, field.V.value = 0 }
boundary.right = { value = 0, field.V.value = "c" }

[subdomain.bar]
rectangle = [[0, 0], [1, 0.1]]
diffusion = 1
capacity = 1
initial = "steady"
source = "dissipation(V)"
field.V.diffusion = 1
field.c = { capacity = 1, initial = 1, source = -2 }
"""
    solve(write("m.toml", model), *AS_STATED)
    with Result("m.hdf") as result:
        assert result.history("middle")[0, 0] == pytest.approx(1 / 8, rel=1e-6)
        assert result.history("charge")[:, 0] == pytest.approx([1, 0.8])


def test_a_fluid_starts_from_the_steady_flow_or_from_a_result():
    model = """\
time = { end = 0.001, step = 0.001 }
solve.accuracy = false
defaults.fluid = { density = 1, viscosity = 1, initial = "steady" }
subdomain.duct = { rectangle = [[0, 0], [2, 1]], cells = [4, 2] }
boundary = { left.fluid.pressure = "if(t > 0, 0, 16)", right.fluid.pressure = 0 }
probe.speed = { of = "vel_x", at = [1, 0.5], over_time = "max" }
"""
    assert solve(write("m.toml", model))["probes"]["speed"] == pytest.approx(1, rel=1e-3)
    assert solve("m.toml", "--steady", "-o", "flow.hdf")["probes"]["speed"] == pytest.approx(1, rel=1e-6)
    later = settings('defaults.fluid.initial={from="flow.hdf"}', "subdomain.duct.cells=[3, 3]")
    assert solve("m.toml", *later)["probes"]["speed"] == pytest.approx(1, rel=1e-3)


def test_a_steady_start_needs_a_level():
    outcome = sciagents("run", write("bar.toml", BAR), *settings("boundary.*.convection=0"))
    assert outcome.status == 2
    assert "nothing fixes the level of u" in outcome.stderr
    assert 'initial = "steady"' in outcome.stderr


def test_steady_takes_a_transient_model_as_it_is():
    model = """\
parameters = { last = 9, warm = 1 }
table.power.points = [[0, 0], [10, 20]]
time = { start = 2, end = "last" }
probe.peak = { reduce = "max", over_time = "max" }
probe.when = { reduce = "mean", time_when = "p > warm", unit = "s" }
watch.late = { any.a = "t > 1", then = "stop" }

[subdomain.a]
rectangle = [[0, 0], [1, 1]]
diffusion = 1
capacity = 1
substeps = 2
initial = "steady"
reaction = 2
source = "power(t) * pulse(t, 4, 3) * charge / 0.8"
field.charge = { capacity = 1, initial = 0.8, source = "-power(t)" }
"""
    assert sciagents("check", write("m.toml", model), "--steady").status == 0
    summary = solve("m.toml", "--steady")
    assert (summary["probes"]["peak"], "steps" in summary, "units" in summary) == (pytest.approx(2), False, False)
    of_probe, of_field = summary["warnings"]
    assert ('"when" gives the steady value' in of_probe, "charge has no steady state" in of_field) == (True, True)
    with Result("m.hdf") as result:
        assert result.overrides == ["--steady"]


def test_steady_finds_a_state_that_is_zero():
    model = """\
time.end = 1
defaults = { diffusion = 1, capacity = 1, initial = "sin(x)", source = "t", element = "p1" }
subdomain.a = { rectangle = [[0, 0], [1, 1]], cells = [5, 5] }
subdomain.b = { rectangle = [[1, 0], [2, 1]], cells = [7, 7] }
boundary.left.value = 0
"""
    assert solve(write("m.toml", model), "--steady")["subdomains"]["b"]["max"] == 0


def test_each_part_starts_from_its_namesake_on_another_mesh(soak, ranks):
    means = solve(write("later.toml", LATER), ranks=ranks)["probes"]["mean"]
    assert means == pytest.approx({"a": 1, "b": 10})
    summary = solve("later.toml", *settings("defaults.initial.time=0.5"), ranks=ranks)
    assert summary["probes"]["mean"] == pytest.approx({"a": 0.5, "b": 5})
    assert "interpolated between t = 0 and 1" in summary["warnings"][0]


def test_a_given_field_follows_an_earlier_history_into_a_round_part(soak):
    model = """\
time = { end = 2, step = 0.5 }
solve.accuracy = false
subdomain.pin = { disk = { center = [0.5, 0.5], radius = 0.49 }, element = "p2" }
defaults.given = { from = "soak.hdf", time = "t" }
probe.centre = { at = [0.5, 0.5], over_time = "integral" }
"""
    assert solve(write("m.toml", model))["probes"]["centre"] == pytest.approx(13, rel=1e-4)


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("defaults.initial.time=3", "give a time from 0 to 2"),
        ('defaults.initial="steady state"', 'did you mean "steady"?'),
        ('defaults.initial.field="T"', "has no field `T`"),
        ('defaults.initial.from="later.toml"', "not a whole result"),
        ("subdomain.b.rectangle=[[0, 0], [1.1, 1]]", 'lies outside part "b" of soak.hdf'),
    ],
)
def test_what_an_earlier_result_lacks_is_refused(soak, setting, expected):
    outcome = sciagents("run", write("later.toml", LATER), *settings(setting))
    assert (outcome.status, expected in outcome.stderr) == (2, True), outcome.stderr


def test_an_earlier_result_is_neither_replaced_nor_swapped_unnoticed(soak):
    assert sciagents("run", write("later.toml", LATER), "-o", soak).status == 2
    solve("later.toml", "--checkpoint", "saved")
    solve("soak.toml", *settings("time.end=3"))
    outcome = sciagents("run", "later.toml", "--checkpoint", "saved", "--resume")
    assert (outcome.status, "earlier result 1 (soak.hdf)" in outcome.stderr) == (2, True), outcome.stderr


def test_probe_reads_points_lines_and_expressions(soak):
    def read(*arguments):
        return sciagents("probe", soak, "--json", *arguments).summary

    answer = read("--at", "-0.3,0.7", "--at", "0.9,0")
    assert (answer["values"], answer["subdomains"]) == (pytest.approx([0.27, 11.43]), ["a", "b"])
    assert (answer["time"], answer["warnings"]) == (2, [])
    answer = read("--line", "1.5,0.2", "-1,0.2", "--points", "3", "--time", "1", "--of", "grad_x(u) + zero * cos(t)")
    assert answer["values"][0] is None
    assert answer["values"][1:] == pytest.approx([1 + 273 * math.cos(1), -4 + 273 * math.cos(1)])
    assert "lie outside the model" in answer["warnings"][0]
    assert sciagents("probe", "--json", "--line", "-0.5,0", "-1,0", soak).summary["values"][-1] == pytest.approx(3)
    assert 'the value is 0 in "a" and 9 in "b"' in read("--at", "0,0.5")["warnings"][0]
    assert "(0, 0.5)   9 " in sciagents("probe", soak, "--at", "0,0.5", "--subdomain", "b").stdout


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--at", "1.01,2"], "lies outside the model; give a point in a part, between (-1, 0) and (1, 1)"),
        (["--at", "0,0", "--jsn"], "--jsn: unexpected argument"),
        (["--at", "0,0,0"], "the result is in 2D"),
        (["--at", "0,0", "--of", "von_mises"], "does not hold `von_mises`"),
        (["--at", "0,0", "--time", "-1"], "give a time from 0 to 2"),
    ],
)
def test_probe_refuses_what_the_result_lacks(soak, arguments, expected):
    outcome = sciagents("probe", soak, *arguments)
    assert (outcome.status, expected in outcome.stderr) == (2, True), outcome.stderr
