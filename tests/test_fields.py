"""Named fields, terminals and feedback, against closed forms."""

import math

import pytest

from conftest import AS_STATED, assert_same, sciagents, settings, solve, write

BAR = """\
[defaults]
diffusion = 1
cells = [6, 4]
[subdomain]
a.rectangle = [[0, 0], [1, 1]]
b.rectangle = [[1, 0], [2, 1]]
"""

# A unit current heats a bar whose resistivity rises with u. Then u = (cos(w (x - 1)) / cos w - 1) / 0.2 with w² = 0.2.
HEATED_BAR = (
    BAR.replace("cells", 'source = "dissipation(V)"\nfield.V.diffusion = "1 / (1 + 0.2 * u)"\ncells')
    + """\
[boundary]
plus = { where = "x == 0", value = 0, field.V = { total_influx = 1, uniform = true } }
minus = { where = "x == 2", value = 0, field.V.value = 0 }
[probe]
drop = { reduce = "max", of = "V" }
on_a = { at = [1, 0.3], of = "V", subdomain = "a" }
on_b = { at = [1, 0.3], of = "V", subdomain = "b" }
"""
)


def root(function, low, high):
    for _ in range(200):
        middle = (low + high) / 2
        low, high = (middle, high) if function(middle) * function(low) > 0 else (low, middle)
    return low


@pytest.mark.parametrize("relaxation", ["balancing", "multilevel", "robin"])
@pytest.mark.parametrize(("element", "split"), [("p1", 1), ("p2", 1), ("p2", 3), ("fd", 2)])
def test_a_terminal_has_one_value_and_passes_its_total(relaxation, element, split):
    model = BAR + '[boundary]\nin = { where = "x == 0", total_influx = 3, uniform = true }\n'
    model += 'out = { where = "x == 2", value = 10 }\n[probe]\ncorner.at = [0, 1]'
    choices = settings(f"solve.relaxation={relaxation}", f"defaults.element={element}", f"defaults.split={split}")
    summary = solve(write("m.toml", model), *choices)
    assert summary["probes"]["corner"] == pytest.approx(16, rel=1e-6)
    assert summary["boundaries"]["out"]["flow"] == pytest.approx(3, rel=1e-5)


def test_a_terminal_across_two_conductors_shares_its_total_by_their_conductances():
    model = """\
[subdomain]
good = { box = [[0, 0, 0], [1, 1, 1]], cells = [3, 2, 2], field.V.diffusion = 9 }
poor = { box = [[0, 1, 0], [1, 2, 1]], cells = [2, 3, 3], field.V.diffusion = 1 }
[boundary]
in = { where = "x == 0", field.V = { total_influx = 5, uniform = true } }
out = { where = "x == 1", field.V.value = 0 }
[probe]
low = { reduce = "min", boundary = "in", of = "V" }
high = { reduce = "max", boundary = "in", of = "V" }
"""
    assert solve(write("m.toml", model), ranks=2)["probes"] == pytest.approx({"low": 0.5, "high": 0.5}, rel=1e-6)


@pytest.mark.parametrize(("relaxation", "ranks"), [("balancing", None), ("multilevel", None), ("multilevel", 3)])
def test_joule_heating_that_raises_the_resistance(relaxation, ranks):
    summary = solve(write("m.toml", HEATED_BAR), *settings(f"solve.relaxation={relaxation}"), ranks=ranks)
    half = math.tan(math.sqrt(0.2)) / math.sqrt(0.2)
    assert summary["probes"] == pytest.approx({"drop": 2 * half, "on_a": half, "on_b": half}, rel=1e-5)
    heat = sum(boundary["flow"] for boundary in summary["boundaries"].values())
    assert heat == pytest.approx(2 * half, rel=1e-5)


LUMP = """\
[subdomain.lump]
rectangle = [[0, 0], [1, 1]]
cells = [4, 4]
diffusion = 1e6
source = "dissipation(V)"
field.V.diffusion = "{conductivity}"
[boundary]
left.field.V = {{ total_influx = "{current}", uniform = true }}
right.field.V.value = 0
top = {{ convection = 1, ambient = 300 }}
[probe]
T.reduce = "mean"
V = {{ reduce = "max", of = "V" }}
"""


@pytest.mark.parametrize("current", [3, 100])
def test_a_nearly_isothermal_thermistor_needs_no_guess(current):
    model = LUMP.format(conductivity="exp(-4000 * (1 / u - 1 / 300))", current=current)
    expected = root(lambda t: current**2 * math.exp(4000 * (1 / t - 1 / 300)) - (t - 300), 300, 1000)
    assert solve(write("m.toml", model))["probes"]["T"] == pytest.approx(expected, rel=1e-5)


def test_a_supply_of_constant_power_needs_no_guess():
    probes = solve(write("m.toml", LUMP.format(conductivity="1 / (1 + 0.004 * (u - 300))", current="50 / probe(V)")))
    assert probes["probes"] == pytest.approx({"T": 350, "V": math.sqrt(50 * 1.2)}, rel=1e-5)


def test_a_voltage_that_has_been_switched_off_for_long_stays_at_zero():
    model = (
        BAR.replace("cells", 'capacity = 1\ninitial = 0\nsource = "dissipation(V)"\ncells')
        + """\
[boundary]
in = { where = "x == 0", field.V.total_influx = "if(t < 0.1, 3, 0)" }
out = { where = "x == 2", field.V.value = 0 }
[probe]
T.reduce = "mean"
V = { reduce = "max", of = "abs(V)" }
[time]
end = 0.2
step = 0.001
"""
    )
    probes = solve(write("m.toml", model), *settings("defaults.field.V.diffusion='1 / (1 + u)'"))["probes"]
    assert probes["T"] == pytest.approx(math.expm1(0.9), rel=1e-3)
    assert probes["V"] < 1e-12


def test_a_balance_of_huge_rates_needs_no_guess():
    model = BAR.replace("diffusion = 1", 'diffusion = 1e4\nsource = "1e26 - 1e-14 * u^2"') + "[probe]\nn.at = [1, 1]"
    assert solve(write("m.toml", model))["probes"]["n"] == pytest.approx(1e20, rel=1e-5)


@pytest.mark.parametrize("exchange", [1, 1e3, 1e6, 1e9])
@pytest.mark.parametrize("ranks", [None, 3])
def test_two_temperatures_that_exchange_heat(exchange, ranks):
    model = f"""\
[subdomain.bed]
rectangle = [[0, 0], [1, 0.1]]
cells = [40, 8]
split = 4
diffusion = 3
source = "4 + {exchange} * (gas - u)"
field.gas = {{ diffusion = 1, source = "{exchange} * (u - gas)" }}
[boundary]
left = {{ value = 0, field.gas.value = 0 }}
[probe]
mix = {{ at = [1, 0], of = "3 * u + gas" }}
lag = {{ at = [1, 0], of = "u - gas" }}
"""
    summary, decay = solve(write("m.toml", model), ranks=ranks), math.sqrt(4 * exchange / 3)
    probes = summary["probes"]
    assert summary["iterations"] < 500
    assert probes["mix"] == pytest.approx(2, rel=1e-5)
    assert probes["lag"] == pytest.approx((1 - 1 / math.cosh(min(decay, 700))) / exchange, rel=1e-3, abs=1e-6)


def test_a_membrane_with_a_partition_coefficient_and_a_surface_reaction():
    model = """\
[subdomain]
water = { rectangle = [[0, 0], [1, 1]], cells = [3, 3], field.c.diffusion = 2 }
gel = { rectangle = [[1, 0], [2, 1]], cells = [4, 5], field.c.diffusion = 1 }
[interface.skin]
between = ["water", "gel"]
field.c.transfer = "4 * (ca - cb / 3)"
[boundary]
bath = { where = "x == 0", field.c.value = 5 }
catalyst = { where = "x == 2", field.c.influx = "-c^2" }
[probe]
end = { at = [2, 0.5], of = "c" }
"""
    summary = solve(write("m.toml", model), ranks=2)
    end = root(lambda c: 4 * (5 - c**2 / 2 - (c + c**2) / 3) - c**2, 0, 5)
    assert summary["probes"]["end"] == pytest.approx(end, rel=1e-6)
    assert summary["fields"]["c"]["interfaces"]["skin"]["flow"] == pytest.approx(end**2, rel=1e-5)


CURING = """\
[defaults]
diffusion = 0.1
capacity = 1
initial = 0
source = "dissipation(V) + 2 * (1 - c) * exp(u / 5)"
field.V.diffusion = "1 + c"
field.c = { capacity = 1, initial = 0, source = "(1 - c) * exp(u / 5)" }
[subdomain]
a = { rectangle = [[0, 0], [1, 1]], cells = [4, 4] }
b = { rectangle = [[1, 0], [2, 1]], cells = [3, 5], split = 2 }
[boundary]
in = { where = "x == 0", field.V = { total_influx = "1 - probe(cure)", uniform = true } }
out = { where = "x == 2", value = 0, field.V.value = 0 }
[probe]
cure = { reduce = "mean", of = "c" }
[time]
end = 1
step = 0.1
"""


def test_a_checkpoint_holds_every_field_and_resumes_on_other_ranks():
    write("stops.toml", CURING + '[watch.half]\nany.a = "mean_c > 0.3"\nthen = "save"')
    whole = solve("stops.toml", "--checkpoint", "others", "-o", "whole.hdf", *AS_STATED)
    solve("stops.toml", "--checkpoint", "saves", *settings("time.end=0.6"), *AS_STATED, ranks=2)
    resumed = solve("stops.toml", *AS_STATED, "--checkpoint", "saves", "--resume", "-o", "resumed.hdf", ranks=3)
    assert resumed["checkpoints"]["resumed"]
    assert 0.3 <= resumed["watches"]["half"]["time"] <= 0.4
    assert resumed["probes"] == pytest.approx(whole["probes"], rel=1e-6)
    assert_same("whole.hdf", "resumed.hdf", within=1e-5)


WITH_SALT = BAR + "a.field.salt.diffusion = 1\n"
HELD = '[boundary]\nl = { where = "x == 0", value = 0, field.salt.value = 1 }\n'


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (WITH_SALT + 'a.source = "slat"\n' + HELD, ["m.toml:8", "salt"]),
        (WITH_SALT + 'b.source = "salt"\n' + HELD, ["m.toml:8", "salt"]),
        (WITH_SALT + HELD + 'r = { where = "x == 2", influx = 1, field.salt.value = 0 }', ["m.toml:10", "for salt"]),
        (WITH_SALT + HELD + '[probe]\np = { at = [1.5, 0.5], of = "salt" }', ["subdomains that have salt"]),
        (WITH_SALT + "a.field.salt.velocity = [1, 0]\n" + HELD, ["`field.salt.capacity`"]),
        (WITH_SALT + '[boundary]\nl = { where = "x == 0", value = 0 }', ["nothing fixes the level of salt"]),
        ("parameters.salt = 1\n" + WITH_SALT + HELD, ["salt", "parameter"]),
        (WITH_SALT.replace("salt", "sin"), ["m.toml:7", "sin"]),
        (
            "[subdomain.a]\nrectangle = [[0, 0], [1, 1]]\ncells = [3, 3]\n"
            'field.A = { diffusion = 1, source = "1 + B - 2 * A" }\nfield.B = { diffusion = 1, source = "2 * A - B" }',
            ["nothing fixes the level of A and B"],
        ),
    ],
)
def test_a_slip_is_refused_with_its_place(model, words):
    outcome = sciagents("run", write("m.toml", model))
    assert outcome.status == 2, outcome.stderr
    assert all(word in outcome.stderr for word in words), outcome.stderr


def test_a_current_beyond_runaway_is_called_that():
    outcome = sciagents("run", write("m.toml", LUMP.format(conductivity="1 / (1 + 0.004 * (u - 300))", current=20)))
    assert outcome.status == 1
    assert "runaway" in outcome.errors[0]


def test_a_fast_reaction_between_two_species_is_limited_by_their_supply():
    model = """\
[defaults]
cells = [50, 4]
field.A = { diffusion = 1, source = "-1e6 * A * B" }
field.B = { diffusion = 2, source = "-1e6 * A * B" }
[subdomain]
a.rectangle = [[0, 0], [0.5, 0.1]]
b = { rectangle = [[0.5, 0], [1, 0.1]], cells = [20, 3] }
[boundary]
l = { where = "x == 0", field.A.value = 1 }
r = { where = "x == 1", field.B.value = 1 }
"""
    summary = solve(write("m.toml", model), ranks=2)
    assert summary["fields"]["A"]["boundaries"]["l"]["flow"] == pytest.approx(-0.3, rel=1e-5)
    assert summary["iterations"] < 1000
