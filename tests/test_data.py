"""Tables from loggers' files: many columns, many rows, and knots that are no events."""

from pathlib import Path

import numpy as np
import pytest

from conftest import AS_STATED, sciagents, settings, solve, write

# The probe reads the table at 1.5, where the current is 25.
READER = """\
table.I = { file = "log.csv", columns = ["time", "current"] }
subdomain.a = { rectangle = [[0, 0], [1, 1]], given = "I(1.5)", cells = [1, 1] }
probe.I.reduce = "mean"
solve.accuracy = false
"""

# An insulated block that stays uniform.
LUMP = """\
table.I = { file = "log.csv", columns = [1, 3], events = false }
time = { end = 100, step = 10 }
probe.mean.reduce = "mean"

[subdomain.cell]
rectangle = [[0, 0], [1, 1]]
cells = [1, 1]
diffusion = 1
capacity = 50
initial = 0
"""

FILES = {
    "title and units": "Cycler 3, cell A\n\nTIME [s],U [V],Current (A)\n1,3.5,20\n2,3.6,30\nEnd of data\n",
    "unit row": "Rate,100\ntime,U,current\ns,V,A\n1,3.5,20\n,,\n2,,30\n",
    "dates and text": 'date,time,step,current\n2026-01-01 10:00:01,1,"CC, fast",20\n2026-01-01 10:00:02,2,OVL,30\n',
    "decimal commas": "time;U;current\r\n1,000;3,5;20,000\r\n2,000;3,6;30,000\r\n",
    "tabs": "time/s\tmode\tU\tcurrent/A\n1,000\tstep 1\t3,5\t20\n2,000\tstep 2\t\t30\n",
    "comment": "# time [s]  U [V]  current [A]\n  1  3.5  2e1\n  2  3.6  3e1\n",
    "numbered channels": "time,101,current\n1,3.5,20\n2,3.6,30\n",
    "table above": "channel,gain,offset\n1,2,3\n2,2,3\n3,2,3\n\ntime,U,current\n1,3.5,20\n2,3.6,30\n",
}


@pytest.mark.parametrize("text", FILES.values(), ids=FILES)
def test_columns_are_found_by_their_headers(text):
    write("log.csv", text)
    summary = solve(write("m.toml", READER))
    assert (summary["probes"]["I"], summary["warnings"]) == (pytest.approx(25), [])


def test_columns_are_found_by_number_in_utf_16_and_gaps_are_told():
    Path("log.csv").write_text("a\t1\t7\t20\nb\t1.25\t7\tNaN\nc\t2\t7\t30\n", encoding="utf-16")
    summary = solve(write("m.toml", READER), *settings("table.I.columns=[2, 4]"))
    assert summary["probes"]["I"] == pytest.approx(25)
    assert "log.csv:2: 1 row(s)" in summary["warnings"][0]


@pytest.mark.parametrize(
    ("text", "columns", "expected"),
    [
        ("time,U,curent\n1,2,3\n2,2,3\n", None, "log.csv:1: table.I.file: there is no column `current`; did you mean"),
        ("time,U,current\n1,2,3\n2,2,3\n", "[1, 4]", "the file has the columns 1 to 3"),
        ("time,current [A],current [mA]\n1,2,3\n2,2,3\n", None, "the columns 2 and 3 all go by `current`"),
        ("time,U,current\n1,2,3\n2,2,OVL\n3,2,3\n", None, "log.csv:3: table.I.file: `2,2,OVL` has `OVL` in column 3"),
        ("time,U,current\n1,2,3\ntime,U,current\n2,2,3\n3,2,3\n", None, "log.csv:3: "),
        ("time,current\n1,5,20,5\n2,5,30,5\n", None, "if they have decimal commas"),
        ("time U current\n1 2 3\n2 3\n3 2 3\n", None, "log.csv:3: table.I.file: `2 3` has 2 cells"),
        ("time,U,current\n10:00:01,2,3\n10:00:02,2,3\n", None, "such as the seconds since the start"),
    ],
)
def test_doubtful_files_are_refused_at_their_line(text, columns, expected):
    write("log.csv", text)
    outcome = sciagents("check", write("m.toml", READER), *(settings(f"table.I.columns={columns}") if columns else []))
    assert (outcome.status, expected in outcome.stderr) == (2, True), outcome.stderr


def log(times, values):
    rows = (f"{time!r},3.7,{value!r}\n" for time, value in zip(times.tolist(), values.tolist(), strict=True))
    write("log.csv", "t,U,I\n" + "".join(rows))


@pytest.mark.parametrize("stated", [[], AS_STATED], ids=["adaptive", "as-stated"])
def test_a_noisy_current_delivers_the_integral_of_its_square(stated):
    times = np.linspace(0, 100, 40_001)
    current = 3 + np.random.default_rng(1).normal(size=len(times))
    current[12_345] = 200
    log(times, current)
    a, b = current[:-1], current[1:]
    heat = np.sum((a * a + a * b + b * b) / 3 * np.diff(times))
    summary = solve(write("m.toml", LUMP + 'total_source = "I(t)^2"\n'), *stated)
    assert (summary["steps"], summary["inner_steps"] < len(times) / 10) == (10, True)
    assert summary["probes"]["mean"] == pytest.approx(heat / 50, rel=1e-7)


def test_a_spike_between_steps_in_an_ambient_value_is_not_lost(ranks):
    times = np.linspace(0, 100, 1001)
    ambient = np.where(abs(times - 43.3) < 0.25, 500.0, 0.0)
    log(times, ambient)
    fine = np.linspace(0, 100, 200_001)
    exact = np.trapezoid(np.interp(fine, times, ambient) * np.exp((fine - 100) / 50) / 50, fine)
    film = 'boundary.left = { convection = 1, ambient = "I(t)" }\n'
    summary = solve(write("m.toml", film + LUMP), *settings("subdomain.cell.diffusion=1e6"), ranks=ranks)
    assert summary["steps"] == 10
    assert abs(summary["probes"]["mean"] - exact) <= summary["uncertainty"]["probes"]["mean"] <= 0.01 * exact


@pytest.mark.parametrize("kind", ["doublet", "wave"])
def test_the_error_bar_covers_what_a_load_does_within_the_steps(kind):
    times = np.linspace(0, 100, 1001)
    doublet = 100.0 * (abs(times - 43.3) < 0.25) - 100.0 * (abs(times - 43.8) < 0.25)
    load = doublet if kind == "doublet" else 100.0 * (np.arange(len(times)) % 2)
    log(times, load)
    fine = np.linspace(0, 100, 200_001)
    growth, supply = np.exp(fine / 5), np.interp(fine, times, load) / 50
    exact = (np.cumsum(supply * growth) - supply * growth / 2) * (fine[1] - fine[0]) / growth
    peak = 'probe.peak = { reduce = "mean", over_time = "max" }\n'
    summary = solve(write("m.toml", peak + LUMP + 'source = "I(t)"\nreaction = 10\n'))
    for name, value in ("mean", exact[-1]), ("peak", exact.max()):
        assert abs(summary["probes"][name] - value) <= summary["uncertainty"]["probes"][name] <= 0.02 * exact.max()


def test_a_checkpoint_notices_a_long_file_that_has_changed():
    times = np.linspace(0, 100, 60_001)
    log(times, times / 7)
    model = write("m.toml", LUMP + 'total_source = "I(t)"\n')
    solve(model, "--checkpoint", "saved", *AS_STATED)
    assert Path("m.hdf").stat().st_size < Path("log.csv").stat().st_size / 4
    log(times, times / 6)
    outcome = sciagents("run", model, "--checkpoint", "saved", "--resume", *AS_STATED)
    assert (outcome.status, "the columns of table 1 (log.csv)" in outcome.stderr) == (2, True), outcome.stderr
