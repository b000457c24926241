"""Every model in inputs/, against values from elsewhere.

Those that are no closed form come from FEniCSx, with second-order elements on one conforming mesh: triangles of 0.5 mm
for the heat flow problem, and hexahedra graded towards the edges for the power module. A mesh about twice as coarse
moves each by less than its margin here.
"""

import re
import shlex

import pytest

from conftest import ROOT, solve

INPUTS = ROOT / "inputs"


def solve_as_its_header_says(name):
    header = (INPUTS / name).read_text(encoding="utf-8")
    [(ranks, options)] = re.findall(rf"^# +mpirun -n (\d+) sciagents run inputs/{name}(.*)$", header, re.MULTILINE)
    summary = solve(INPUTS / name, *shlex.split(options), ranks=ranks)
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


CHECKS = {"heat-flow.toml": check_heat_flow, "power-module.toml": check_power_module}


@pytest.mark.parametrize("name", [path.name for path in sorted(INPUTS.glob("*.toml"))])
def test_example(name):
    CHECKS[name](solve_as_its_header_says(name))
