"""`sciagents fit`, on measurements that closed forms have made."""

from math import cosh, exp, sqrt
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import curve_fit

from conftest import names, sciagents, write

# The block cools at the rate h / 1000, and a heater raises it towards ambient + 1000 q / h until it is switched off.
BLOCK = """
parameters = { h = 5, air = 20, c = 4e6, q = 0, off = 1e3, n = 2 }
[subdomain.a]
rectangle = [[0, 0], [0.001, 0.001]]
cells = ["n", "n"]
diffusion = 400
capacity = "c"
initial = 100
source = "if(t < off, 4e6 * q, 0)"
[boundary]
air = { rest = true, convection = "h", ambient = "air" }
[time]
end = 60
[probe]
core.at = [0.0005, 0.0005]
across.line = [[0, 0], [0.001, 0]]
"""

FIN = """
parameters = { k = 50, h = 10, L = 0.08, base = 80, idle = 1 }
subdomain.fin = { rectangle = [[0, 0], ["L", 0.002]], diffusion = "k", capacity = "idle" }
boundary.left.value = "base"
boundary.air = { on = ["top", "bottom"], convection = "h", ambient = 20 }
probe.near.at = [0.02, 0.001]
probe.far.at = [0.05, 0.001]
probe.drawn = { reduce = "integral", boundary = "left", of = "flux_x" }
"""


def cooled(t, h, air=20):
    return air + (100 - air) * np.exp(-1e-3 * h * t)


def readings(**columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return write("data.csv", "".join(",".join(map(str, row)) + "\n" for row in rows))


def fit(model, free, data, *arguments, **options):
    outcome = sciagents(
        "fit", write("model.toml", model), "--free", *free, "--data", data, "--json", *arguments, **options
    )
    assert outcome.status == 0, outcome.stderr
    return outcome.summary


def values(found):
    return {name: it["value"] for name, it in found["parameters"].items()}


@pytest.mark.parametrize(("count", "ranks"), [(12, None), (12, 3), (3000, None)])
def test_values_and_standard_errors_are_those_of_the_closed_form(count, ranks):
    times = np.linspace(0, 60, count)
    measured = cooled(times, 35, 25) + np.random.default_rng(1).normal(0, 0.5, count)
    found = fit(BLOCK, ["h", "air"], readings(t=times, core=measured), ranks=ranks)
    best, covariance = curve_fit(cooled, times, measured, [30, 20])
    errors = np.sqrt(np.diag(covariance))
    for it, value, error in zip(found["parameters"].values(), best, errors, strict=True):
        assert it["value"] == pytest.approx(value, abs=0.1 * error + it["model_error"])
        assert it["standard_error"] == pytest.approx(error, rel=0.02)
    assert found["correlation"][0][1] == pytest.approx(covariance[0, 1] / errors.prod(), abs=0.01)
    assert [it["residual"] for it in found["residuals"]] == pytest.approx(cooled(times, *best) - measured, abs=0.05)
    assert found["warnings"] == []
    assert sorted(path.name for path in Path("model.fit").iterdir()) == [
        "fit.csv",
        "fit.html",
        "fit.json",
        "fitted.hdf",
    ]


def fin(k, h, L, base):
    m = sqrt(1000 * h / k)
    near, far = (20 + (base - 20) * cosh(m * (L - x)) / cosh(m * L) for x in (0.02, 0.05))
    return {"base": base, "near": near, "far": far, "drawn": (base - 20) * 0.002 * k * m * np.tanh(m * L)}


def fins(*keys, **truth):
    rows = [fin(base=base, **{"k": 200, "h": 25, "L": 0.08} | truth) for base in (50, 80, 120)]
    return readings(**{key: [row[key] for row in rows] for key in ("base", *keys)})


def test_rows_with_parameters_are_runs_and_a_shape_is_found_too():
    found = fit(FIN, ["k=1:", "h", "L=0.055:0.3"], fins("near", "far", "drawn", L=0.13))
    assert values(found) == pytest.approx({"k": 200, "h": 25, "L": 0.13}, rel=0.005)
    assert [run["set"] for run in found["runs"]] == [{"base": base} for base in (50, 80, 120)]


def test_a_switching_time_is_found():
    times = np.arange(2, 61, 2)
    heated = cooled(np.minimum(times, 23), 35, 20 + 5000 / 35)
    measured = 20 + (heated - 20) * np.exp(-0.035 * np.maximum(times - 23, 0))
    found = fit(BLOCK, ["off", "q"], readings(t=times, core=measured), "--set=off=10", "--set=q=2", "--set=h=35")
    assert values(found) == pytest.approx({"off": 23, "q": 5}, rel=0.003)


def test_parameters_that_the_data_cannot_tell_apart_have_no_standard_error():
    times = np.arange(5, 60, 5)
    found = fit(BLOCK, ["h", "c", "air"], readings(t=times, core=cooled(times, 35).round(1)))
    assert [it["standard_error"] is None for it in found["parameters"].values()] == [True, True, False]
    assert "cannot tell `h` and `c` apart" in found["warnings"][0]
    assert 4e6 * values(found)["h"] / values(found)["c"] == pytest.approx(35, rel=0.01)


def test_a_parameter_without_effect_stays_and_one_at_its_bound_is_named():
    found = fit(FIN, ["h=1:20", "idle"], fins("near", "far"), "--set=k=200")
    assert (values(found), found["parameters"]["h"]["at_bound"]) == ({"h": 20, "idle": 1}, True)
    assert ("its bound 20" in found["warnings"][0], "nothing of `idle`" in found["warnings"][1]) == (True, True)


def test_a_model_that_cannot_follow_the_data_is_told():
    times = np.arange(1, 60)
    found = fit(BLOCK, ["h"], readings(t=times, core=cooled(times, 60, 45)))
    assert "follow a trend" in found["warnings"][0]


def test_a_loggers_file_is_read_as_it_is():
    rows = "".join(f"2026-01-05;{t};{20 + 80 * exp(-0.035 * t):.2f};1\r\n".replace(".", ",") for t in range(3, 60, 7))
    data = write("log.txt", "\ufeffOven 3\r\n\r\ndate;Time [s];TC 1 [°C];door\r\n" + rows)
    found = fit(BLOCK, ["h=1:1000"], data, "--column", "TC 1=core", "--ignore", "door", "--set", "h=2000")
    assert values(found)["h"] == pytest.approx(35, rel=0.002)
    readable = sciagents(
        "fit", "model.toml", "--free", "h", "--data", data, "--column", "TC 1=core", "--ignore", "door"
    )
    assert "Fitted 9 measurement(s)" in readable.stdout


@pytest.mark.parametrize(
    ("free", "data", "words"),
    [
        ("H", "t,core\n1,90\n", "did you mean `h`"),
        ("n", "t,core\n1,90\n", "is a count"),
        ("h=5:1", "t,core\n1,90\n", "LOW below HIGH"),
        ("h", "t,cor\n1,90\n", "data.csv:1: the column `cor` is no probe, parameter or `t`; did you mean `core`"),
        ("h", "t,across\n1,90\n", "line probe"),
        ("h", "t,core\n1,90\n61,30\n", "data.csv:3: t = 61 is outside the run, which goes from 0 to 60"),
        ("h", "t,core\n1,90\n,30\n", "data.csv:3: this row has no `t`"),
        ("h", "h,core\n1,90\n", "is to be found"),
        ("h,air", "t,core\n1,90\n", "too few"),
        ("h", "c,core\n-1,90\n", "data.csv:2: with this row's values"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(free, data, words):
    outcome = sciagents("fit", write("model.toml", BLOCK), "--free", free, "--data", write("data.csv", data))
    assert (outcome.status, words in outcome.stderr, names()) == (2, True, ["data.csv", "model.toml"]), outcome.stderr
