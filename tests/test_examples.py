"""Every model in inputs/, against values from elsewhere.

Those that no check derives come from FEniCSx, with second-order elements on one conforming mesh: triangles of 0.5 mm
for the heat flow problem, and quadrangles or hexahedra graded towards the edges for the others. The chip's solder is a
layer of 0.1 micrometres there, and its steps are 0.1 ms of an L-stable Runge-Kutta method of second order. A mesh and a
step about twice as coarse move each value by less than its margin here.
"""

import re
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest
from scipy.integrate import solve_bvp, solve_ivp
from scipy.special import j0, j1, jn_zeros

from cases import ROOT
from conftest import settings, solve
from sciagents import Result

INPUTS = ROOT / "inputs"


def solve_as_its_header_says(name):
    header = (INPUTS / name).read_text(encoding="utf-8")
    [(ranks, options)] = re.findall(rf"^# +mpirun -n (\d+) sciagents run inputs/{name}(.*)$", header, re.MULTILINE)
    model = INPUTS / name
    for script in re.findall(r"^# +inputs/(\S+\.py)$", header, re.MULTILINE):
        model = shutil.copy(model, ".")
        shutil.copy(INPUTS / "step_file.py", ".")
        subprocess.run([sys.executable, shutil.copy(INPUTS / script, ".")], check=True)
    summary = solve(model, *shlex.split(options), ranks=ranks)
    assert summary["warnings"] == []
    return summary


def check_heat_flow(summary):
    probes, power = summary["probes"], 1500
    assert probes["hottest"] == pytest.approx(71.473, abs=0.01)
    assert probes["graphite_middle"] == pytest.approx(34.8141, abs=0.002)
    assert probes["far_corner"] == pytest.approx(17.7485, abs=0.001)
    assert probes["lost_to_air"] == pytest.approx(94.325, abs=0.01)
    assert summary["interfaces"]["ceramic|heater"]["flow"] == pytest.approx(-power)
    assert summary["boundaries"]["sink"]["flow"] + probes["lost_to_air"] == pytest.approx(power)


def check_power_module(summary):
    probes, switch, diode = summary["probes"], 60, 25
    assert probes["switch_peak"] == pytest.approx(66.527, abs=0.03)
    assert probes["diode_peak"] == pytest.approx(63.381, abs=0.03)
    assert probes["underside"] == pytest.approx(40 + (switch + diode) / (5000 * 0.04 * 0.03))
    flows = {name: interface["flow"] for name, interface in summary["interfaces"].items()}
    assert flows == pytest.approx(
        {"diode|substrate": diode, "plate|substrate": -switch - diode, "substrate|switch": -switch}
    )


def check_pulsed_chip(summary):
    assert summary["probes"] == pytest.approx({"junction_peak": 60.190, "junction_at_end": 45.666}, abs=0.01)


def check_cooled_channel(summary):
    """Developed laminar flow under an even flux, whose Nusselt number is 48/11."""
    radius, length, speed, power, k, capacity = 0.001, 0.3, 0.05, 20, 0.6, 4.18e6
    carried = capacity * speed * np.pi * radius**2
    rise = power / carried / length
    # Conduction along the tube and the water returns this much heat, which the flow brings forward again.
    returned = rise * np.pi * (15 * (0.0015**2 - radius**2) + k * radius**2)
    bulk = 20 + 0.2 * rise + (returned - summary["boundaries"]["inlet"]["flow"]) / carried
    film = power / (2 * np.pi * length * k)
    assert summary["probes"]["wetted_wall"] == pytest.approx(bulk + 11 / 24 * film, abs=0.01)
    assert summary["probes"]["centre"] == pytest.approx(bulk - 7 / 24 * film, abs=0.01)
    assert summary["interfaces"]["tube|water"]["flow"] == pytest.approx(power)


def check_radiating_pipe(summary):
    """The loss from the surface must equal the flow through the wool, which is the area under its table."""
    surface, loss = summary["probes"]["surface"], summary["boundaries"]["jacket"]["flow"]
    radiated = 0.9 * 5.670374e-8 * ((surface + 273.15) ** 4 - 293.15**4)
    assert loss == pytest.approx(2 * np.pi * 0.107 * (4 * (surface - 20) + radiated), rel=1e-5)

    under_wool = 350 - loss / (2 * np.pi) * (1 / (1000 * 0.05) + np.log(0.057 / 0.05) / 45)
    knots = [surface, 100, 200, 300, under_wool]
    table = np.loadtxt(INPUTS / "mineral-wool.csv", delimiter=",", skiprows=1, unpack=True)
    area = np.trapezoid(np.interp(knots, *table), knots)
    assert loss == pytest.approx(2 * np.pi * area / np.log(0.107 / 0.057), rel=1e-4)


def check_thermal_bridge(summary):
    assert summary["probes"]["coldest_indoors"] == pytest.approx(15.095, abs=0.01)
    assert summary["boundaries"]["outside"]["flow"] == pytest.approx(37.917, abs=0.03)


def check_bimetal_strip(summary):
    """Timoshenko's beam theory for layers of equal thickness. The clamp disturbs the deflection a little."""
    steel, invar, layer, length = 193e9, 141e9, 0.0005, 0.04
    curvature = 12 * (17.3e-6 - 1.2e-6) * (100 - 20) / (layer * (14 + steel / invar + invar / steel))
    direct, bending = curvature * layer * (steel + invar) / 12, curvature * layer / 2
    probes = summary["probes"]
    assert probes["steel_at_bond"] == pytest.approx(-direct - steel * bending, rel=1e-4)
    assert probes["invar_at_bond"] == pytest.approx(direct + invar * bending, rel=1e-4)
    assert probes["tip"] == pytest.approx(-curvature * length**2 / 2, rel=0.005)


def check_bolted_busbar(summary):
    """The overlap is a ladder of two bars and the contact between them, and all of the power leaves as heat."""
    current, contact, length, width, thickness, overlap = 600, 1.6e-8, 0.2, 0.04, 0.005, 0.04
    probes, electric = summary["probes"], summary["fields"]["V"]
    resistivity = (1 + 0.00393 * (probes["mean_temperature"] - 20)) / 5.8e7
    along = resistivity / (width * thickness)
    # On its way across, the current also passes a third of each bar's thickness.
    decay = np.sqrt(2 * along * width / (contact + 2 * resistivity * thickness / 3))
    resistance = along * (2 * (length - overlap) + overlap / 2 + 1 / (decay * np.tanh(decay * overlap / 2)))
    assert probes["voltage_drop"] == pytest.approx(current * resistance, rel=3e-4)
    assert [electric["boundaries"]["load"]["flow"], electric["interfaces"]["joint"]["flow"]] == pytest.approx([600] * 2)

    power, cooled = current * probes["voltage_drop"], summary["boundaries"]["cooled"]
    assert [cooled["flow"], probes["loss_in_copper"] + probes["loss_in_joint"]] == pytest.approx([power] * 2, rel=1e-5)
    # The current is nearly even over the joint, and the temperature over the bars.
    assert probes["loss_in_joint"] == pytest.approx(current**2 * contact / (width * overlap), rel=2e-3)
    assert probes["mean_temperature"] == pytest.approx(35 + power / (12 * cooled["measure"]), abs=0.1)


def check_catalyst_pellet(summary):
    """Prater's relation gives u from c, which leaves Weisz and Hicks's equation for c along the radius."""
    thiele, arrhenius, prater = 0.0025 * np.sqrt(0.64 / 1e-6), 12000 / 600, 3e5 * 1e-6 * 40 / (0.2 * 600)

    def slopes(_, state):
        rise = prater * (1 - state[0])
        return [state[1], thiele**2 * state[0] * np.exp(arrhenius * rise / (1 + rise))]

    radii, sphere = np.linspace(0, 1, 101), np.diag([0, -2.0])
    radial = solve_bvp(
        slopes, lambda core, rim: [core[1], rim[0] - 1], radii, [radii**2, 2 * radii], S=sphere, tol=1e-7
    )
    assert radial.success
    probes, (share, slope) = summary["probes"], radial.sol(radii)
    assert probes["effectiveness"] == pytest.approx(3 * slope[-1] / thiele**2, rel=1e-4)
    assert probes["profile"] == pytest.approx(40 * share, abs=0.01)
    assert probes["core_temperature"] == pytest.approx(600 * (1 + prater * (1 - probes["core_concentration"] / 40)))
    consumed = -summary["fields"]["c"]["boundaries"]["surface"]["flow"]
    assert consumed == pytest.approx(probes["effectiveness"] * 0.64 * 40 * 4 / 3 * np.pi * 0.0025**3, rel=1e-5)
    assert summary["boundaries"]["surface"]["flow"] == pytest.approx(3e5 * consumed)


def test_pellet_without_heat_has_thieles_effectiveness():
    thiele, probes = 2, solve(INPUTS / "catalyst-pellet.toml", *settings("heat=0"))["probes"]
    assert probes["effectiveness"] == pytest.approx(3 * (thiele / np.tanh(thiele) - 1) / thiele**2, rel=1e-5)


def check_battery_module(summary):
    """All heat leaves through the bores. It passes a cell lengthwise, and then the pad, without spreading much."""
    probes, area, power = summary["probes"], np.pi * 0.0105**2, 12 * 2.5 + 4
    assert probes["bore_wall"] == pytest.approx(25 + power / (3000 * 2 * np.pi * 0.005 * 0.138), abs=0.01)
    through_cells = [summary["interfaces"][f"cell_{number}|pad"] for number in range(1, 13)]
    assert [it["flow"] for it in through_cells] == pytest.approx([power / 12] * 12, rel=0.02)
    assert [it["measure"] for it in through_cells] == pytest.approx([area] * 12, rel=5e-4)
    rise = (2.5 / 2 + 4 / 12) * 0.07 / (28 * area) + power / 12 * 0.001 / (3 * area)
    assert probes["hottest_cell"] == pytest.approx(probes["bore_wall"] + rise, abs=0.4)


def check_shrink_fit(summary):
    """Hub and ring are nearly uniform in temperature, and the joint's pressure is Lame's for thin disks."""
    per_strain = 1 / ((725 / 525 - 0.33) / 70e3 + (1649 / 399 + 0.3) / 210e3)

    def rates(_, temperatures):
        hub, ring = temperatures
        pressure = per_strain * max(0.015 / 25 + 23e-6 * (hub - 20) - 11.5e-6 * (ring - 20), 0)
        across = 50 * (hub - ring) / (1 / (1 + 0.4 * pressure) + 3.5 / 45 + 4 / 170)
        return [-across / (2.43 * 525), (across - 64 * (ring + 60) / (1 / 0.15 + 3 / 45)) / (3.6 * 399)]

    hub = solve_ivp(rates, [0, 1800], [20, 20], rtol=1e-8).y[0]
    assert summary["probes"]["hub"] + 60 == pytest.approx(hub[-1] + 60, rel=0.05)
    assert summary["probes"]["grip"] == 0
    with Result("shrink-fit.hdf") as result:
        assert result.history("grip")[0, 0] == pytest.approx(per_strain * 0.015 / 25, rel=0.02)


def check_cold_plate(summary):
    """The water takes up all heat, through the film of Gnielinski's correlation in a square duct."""
    water, mass_flow, side = summary["channels"]["water"], 1.5 / 60 * 0.996, 0.004
    reynolds, prandtl = mass_flow / (side * 8e-4), 8e-4 * 4180 / 0.615
    assert [water["outlet"], water["reynolds"]] == pytest.approx([25 + 500 / (mass_flow * 4180), reynolds], rel=2e-3)
    eighth = (0.79 * np.log(reynolds) - 1.64) ** -2 / 8
    nusselt = eighth * (reynolds - 1000) * prandtl / (1 + 12.7 * np.sqrt(eighth) * (prandtl ** (2 / 3) - 1))
    film = 500 * side / (nusselt * 0.615 * summary["boundaries"]["slot"]["measure"])
    assert summary["probes"]["wall"] == pytest.approx((25 + water["outlet"]) / 2 + film, abs=0.2)


def check_heat_sink(summary):
    """No other solve gives its temperature. The air takes all heat, and rises slower than in free fall."""
    below, above, _ = summary["boundaries"].values()
    assert sum(it["flow"] + it["carried"] for it in (below, above)) == pytest.approx(10)
    assert above["volume_flow"] == pytest.approx(-below["volume_flow"])
    free_fall = np.sqrt(2 * 9.81 * (summary["probes"]["hottest"] - 25) / 300 * 0.05)
    assert 0.2 * free_fall < summary["probes"]["fastest"] < free_fall


def check_vacuum_furnace(summary):
    """The shields are nearly uniform and close together, so the formula for concentric grey surfaces almost holds."""

    def area(radius, height):
        return 2 * np.pi * radius * (radius + 2 * height)

    def inside(outside, inner_area, outer_area, outer_emissivity):
        resistance = 1 / 0.15 + inner_area / outer_area * (1 / outer_emissivity - 1)
        return (outside**4 + 5000 * resistance / (5.670374e-8 * inner_area)) ** 0.25

    outer = inside(300, area(0.112, 0.142), area(0.13, 0.16), 0.3)
    inner = inside(outer, area(0.102, 0.132), area(0.11, 0.14), 0.15)
    shields = [summary["probes"][f"{name}_shield"] + 273.15 for name in ("inner", "outer")]
    assert shields == pytest.approx([inner, outer], rel=0.005)
    assert summary["boundaries"]["jacket"]["flow"] == pytest.approx(5000)


def check_spreader(summary):
    """Bessel's series for a disk with an even flux on its middle. The chip spreads a little too, and so is cooler."""
    spot, radius, thickness, k, h, power = 0.005, 0.02, 0.002, 390, 4000, 100
    waves = jn_zeros(1, 400) / radius
    fluxes = 2 * power * j1(waves * spot) / (np.pi * spot * waves * (radius * j0(waves * radius)) ** 2)
    depth = np.tanh(waves * thickness)
    spreading = (fluxes / (k * waves) * (k * waves + h * depth) / (k * waves * depth + h)).sum()
    rise = power / (np.pi * radius**2) * (1 / h + thickness / k) + spreading + power * 0.0005 / (240 * np.pi * spot**2)
    assert 0.97 * rise < summary["probes"]["peak"] - 30 < rise
    assert summary["probes"]["mass"] == pytest.approx(8.96e6 * np.pi * radius**2 * thickness)


CHECKS = {
    "battery-module.toml": check_battery_module,
    "bimetal-strip.toml": check_bimetal_strip,
    "bolted-busbar.toml": check_bolted_busbar,
    "catalyst-pellet.toml": check_catalyst_pellet,
    "cold-plate.toml": check_cold_plate,
    "cooled-channel.toml": check_cooled_channel,
    "heat-flow.toml": check_heat_flow,
    "heat-sink.toml": check_heat_sink,
    "power-module.toml": check_power_module,
    "pulsed-chip.toml": check_pulsed_chip,
    "radiating-pipe.toml": check_radiating_pipe,
    "shrink-fit.toml": check_shrink_fit,
    "spreader.toml": check_spreader,
    "thermal-bridge.toml": check_thermal_bridge,
    "vacuum-furnace.toml": check_vacuum_furnace,
}


@pytest.mark.parametrize("name", [path.name for path in sorted(INPUTS.glob("*.toml"))])
def test_example(name):
    CHECKS[name](solve_as_its_header_says(name))
