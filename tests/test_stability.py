"""A steady state that the model would leave is no answer, and doubtful answers come with a warning."""

import math

import pytest

from conftest import sciagents, settings, solve, write

# A slab held at 0 on both faces runs away once the slope of its source passes pi^2.
SLAB = """\
parameters.slope = 1
subdomain.a = { rectangle = [[0, 0], [0.4, 0.1]], cells = [8, 1] }
subdomain.b = { rectangle = [[0.4, 0], [1, 0.1]], cells = [12, 2] }
defaults = { diffusion = 1, source = "1 + slope * u" }
boundary = { left.value = 0, right.value = 0 }
probe.middle.at = [0.5, 0]
"""


def assert_unstable(model, *overrides, **options):
    outcome = sciagents("run", model, "--json", *settings(*overrides), **options)
    assert (outcome.status, outcome.summary["status"]) == (1, "failed")
    assert "not stable" in outcome.summary["reason"]


@pytest.mark.parametrize("element", ["p1", "p2", "fd"])
@pytest.mark.parametrize("method", ["balancing", "multilevel", "robin"])
def test_runaway_starts_at_the_first_eigenvalue(element, method):
    model, choices = write("slab.toml", SLAB), [f"defaults.element={element}", f"solve.relaxation={method}"]

    middle = solve(model, *settings("slope=9", *choices))["probes"]["middle"]

    assert middle == pytest.approx((1 / math.cos(1.5) - 1) / 9, rel=0.04)
    assert_unstable(model, "slope=10.5", *choices)


@pytest.mark.parametrize("slope", [30, 85, 95, 400])
def test_runaway_is_found_far_beyond_that(slope, ranks):
    assert_unstable(write("slab.toml", SLAB), f"slope={slope}", ranks=ranks)


def test_only_the_lower_branch_of_ignition_is_an_answer():
    model, source = write("slab.toml", SLAB), "defaults.source=slope * exp(u)"

    assert solve(model, *settings(source))["probes"]["middle"] == pytest.approx(0.140539, rel=1e-4)
    assert_unstable(model, source, "defaults.initial=4.1 * sin(pi * x)")


@pytest.mark.parametrize(
    ("law", "critical"),
    [
        ("boundary = { left.value = 0, right.influx = '1 + slope * u' }", 1),
        ("boundary = { left.value = 0, right.value = 0 }\ninterface.'a|b'.source = '1 + slope * u'", 1 / 0.24),
    ],
    ids=["influx", "interface"],
)
def test_a_condition_can_run_away_too(law, critical):
    model = write("slab.toml", SLAB.replace("boundary = { left.value = 0, right.value = 0 }", law))

    solve(model, *settings("defaults.source=0", f"slope={0.95 * critical}"))
    assert_unstable(model, "defaults.source=0", f"slope={1.05 * critical}")


def test_waves_are_allowed_beside_a_source_that_rises():
    summary = solve(write("slab.toml", SLAB), *settings("defaults.reaction=-24"))

    assert summary["probes"]["middle"] == pytest.approx((1 / math.cos(2.5) - 1) / 25, rel=1e-3)


def test_growth_along_a_flow_is_stable():
    model = """
        defaults = { diffusion = 1e-3, capacity = 1, velocity = [1, 0], source = "6 * u" }
        subdomain.a.rectangle = [[0, 0], [1, 0.2]]
        boundary = { left.value = 1, right.value = 0, bottom.value = 0 }
    """
    assert solve(write("tube.toml", model))["subdomains"]["a"]["max"] > 100


BAR = """\
[subdomain.bar]
rectangle = [[0, 0], [1, 0.1]]
cells = [10, 2]
diffusion = 1
elasticity = { young = 2e11, poisson = 0, plane = "stress", reference = 20, expansion = 1e-5 }
[boundary]
left = { value = 20, displacement = { x = 0 } }
right = { value = 420, displacement = { x = 0 } }
[probe]
wall = { reduce = "mean", boundary = "left", of = "stress_xx" }
worst = { reduce = "max", of = "von_mises" }
"""


def test_an_expansion_that_is_0_over_0_at_the_reference_has_its_stress():
    secant = "subdomain.bar.elasticity.expansion=(1e-5 * u - 2e-4) / (u - 20)"
    model = write("bar.toml", BAR)

    assert solve(model, *settings(secant))["probes"] == pytest.approx(solve(model)["probes"])
    cold = solve(model, *settings(secant, "boundary.right.value=20", "subdomain.bar.initial=20"))
    assert cold["probes"]["worst"] < 1


def test_a_material_that_is_unfit_at_a_node_alone_fails_by_name():
    young = "subdomain.bar.elasticity.young=2e11 * (419.5 - u) / 400"

    outcome = sciagents("run", write("bar.toml", BAR), *settings(young))

    assert outcome.status == 1
    assert "`young` is -" in outcome.stderr


def test_strains_and_rotations_that_are_not_small_are_warned_of(ranks):
    def warnings(slope):
        # The tip of a cantilever turns by F L^2 / (2 E I).
        model = f"""
            subdomain.strip = {{ rectangle = [[0, 0], [1, 0.02]], cells = [40, 2], split = 3 }}
            defaults.elasticity = {{ young = 1e6, poisson = 0, plane = "stress" }}
            boundary.left.displacement = {{ x = 0, y = 0 }}
            boundary.right.traction = [0, "{slope} * 2e6 * 0.02^2 / 12"]
        """
        return solve(write("strip.toml", model), ranks=ranks)["warnings"]

    assert warnings(0.05) == []
    assert "reach 0.3 " in warnings(0.3)[0]


def test_a_probe_on_a_jump_is_warned_of():
    model = """
        subdomain.a = { rectangle = [[0, 0], [1, 1]], diffusion = 1, cells = [3, 3] }
        subdomain.b = { rectangle = [[1, 0], [2, 1]], diffusion = 5, cells = [4, 4] }
        interface."a|b".resistance = 0
        boundary.all = { rest = true, value = "y + if(x < 1, 5 * x, 4 + x)" }
        [probe]
        value = { at = [1, 0.5] }
        across = { at = [1, 0.5], of = "flux_x" }
        along = { at = [1, 0.5], of = "flux_y" }
        sided = { at = [1, 0.5], of = "flux_y", subdomain = "a" }
        through = { line = [[0, 0.5], [2, 0.5]] }
        seam = { line = [[1, 0], [1, 1]] }
    """

    def doubted(*overrides):
        warnings = solve(write("pair.toml", model), *settings(*overrides))["warnings"]
        return {warning.split('"')[1] for warning in warnings}

    assert doubted() == {"along"}
    assert doubted("interface.a|b.resistance=0.2") >= {"value", "seam"}
    assert not doubted("interface.a|b.resistance=0.2") & {"sided", "through"}


def test_a_sink_that_nothing_can_feed_has_no_steady_state(ranks):
    model = """
        absolute_zero = 0
        subdomain.a = { rectangle = [[0, 0], [1, 1]], diffusion = 400, total_source = -1000, cells = [4, 4] }
        boundary.air = { rest = true, radiation = 5e-8, ambient = 300 }
    """
    assert solve(write("sink.toml", model))["subdomains"]["a"]["max"] == pytest.approx(3.1e9**0.25, rel=2e-3)

    outcome = sciagents("run", "sink.toml", *settings("subdomain.a.total_source=-2000"), ranks=ranks)

    assert outcome.status == 1
    assert "no steady state above `absolute_zero`" in outcome.stderr
