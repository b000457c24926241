"""`sciagents report`: the data in the page, and, in the slow suite, what Chromium makes of them."""

import base64
import html
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from matplotlib.image import imread
from test_channels import TUBE
from test_flow import HALF
from test_python_results import CURING, WARM_CURING

from cases import ROOT, TIMEOUT
from conftest import BLOCKS, WALL, sciagents, settings, solve, started, write
from test_docs import blocks as blocks_of

HOSTILE = "<!--<script><img src=x onerror=\"document.title='ran'\">&amp;{data}"
TITLE = "</script></title><script>document.title = 'ran'</script>"
# u = x + 2 y + 3 z, in two boxes.
STACK = """
[defaults]
diffusion = 1
cells = [3, 3, 2]

[subdomain]
low = { box = [[0, 0, 0], [2, 1, 1]], element = "p2" }
high = { box = [[0, 0, 1], [1, 1, 2]], element = "fd" }

[boundary.all]
rest = true
value = "x + 2 * y + 3 * z"
"""
# Blocks that touch nothing warm at 1 and at 2 degrees a second for each unit of `power`.
WARMING = """
parameters.power = 1
labels = { u = "Temperature, °C", t = "Time, s", power = "Power, W" }
defaults = { diffusion = 1, capacity = 1, initial = 0, cells = [1, 1] }
subdomain.cell_1 = { rectangle = [[0, 0], [1, 1]], source = "power" }
subdomain.cell_2 = { rectangle = [[2, 0], [3, 1]], source = "2 * power" }
time = { end = 10, step = 1 }

[probe]
hottest = { reduce = "max", over_time = "max", unit = "°C" }
warm = { reduce = "max", time_when = "p > 5", unit = "s" }
molten = { reduce = "max", time_when = "p > 500", unit = "s" }
peak = { reduce = "mean", each = "cell*", unit = "°C" }
"""


def report(result, *options):
    """The data of its page."""
    outcome = sciagents("report", result, "-o", "page.html", *options)
    assert outcome.status == 0, outcome.stderr
    page = Path("page.html").read_text(encoding="utf-8")
    assert len(page.encode()) < 5e6
    assert page.count("</script>") == 2
    return json.loads(re.search('<script id="data" type="application/json">([^<]*)</script>', page)[1])


def unpack(picture, name="u", plane=None):
    """The points, the triangles of the outside or of a cut, and the field with a row for each step."""
    numbers = lambda text, kind: np.frombuffer(base64.b64decode(text), kind)  # noqa: E731
    points = picture["centre"] + picture["size"] * numbers(picture["points"], "<f4").reshape(-1, 3).astype(float)
    [field] = [field for field in picture["fields"] if field["name"] == name]
    low, high = np.array(field["ranges"]).T[..., None]
    values = low + (high - low) * numbers(field["values"], "<u2").reshape(-1, len(points)) / 65534
    _, ends, planes = zip(*picture["patches"], strict=True)
    is_chosen = np.repeat([it == plane for it in planes], np.diff([0, *ends]))
    return points, numbers(picture["triangles"], "<u4").reshape(-1, 3)[is_chosen], values


def area(points, triangles):
    a, b, c = points[triangles.T]
    return np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2


def hostile_wall():
    name = json.dumps(HOSTILE)
    model = WALL.replace("subdomain.brick", f"subdomain.{name}").replace("probe.joint", f"probe.{name}")
    line = "[probe.across]\nline = [[0, 0.5], [3, 0.5]]\npoints = 7\n"
    solve(write("wall.toml", f"title = {json.dumps(TITLE)}\n{model}{line}"), ranks=2)
    return "wall.hdf"


def test_page_holds_the_field_the_network_and_the_curves():
    data = report(hostile_wall())
    points, triangles, [u] = unpack(data["picture"])
    np.testing.assert_allclose(u, np.interp(points[:, 0], [0, 1, 2], [0, 3, 4]), atol=1e-4)
    assert area(points, triangles) == pytest.approx(2)
    assert (data["summary"]["title"], data["parts"]) == (TITLE, [HOSTILE, "stone"])
    [relaxer] = data["network"]["relaxers"]
    assert (relaxer["parts"], relaxer["flow"]) == ([0, 1], pytest.approx(-3))
    [[_, errors]] = data["convergence"]["interfaces"]
    assert len(errors) == data["summary"]["iterations"] + 1
    [[_, profile]] = data["probes"]["charts"][0]["profiles"]
    assert [value for _, value in profile] == pytest.approx([0, 1.5, 3, 3.5, 4, None, None], abs=1e-6)


def test_page_holds_extremes_each_part_and_sensitivities():
    solve(write("warming.toml", WARMING), "--sensitivity", "power")
    data = report("warming.hdf")
    hottest, warm, molten, peak = data["readings"]["rows"]
    assert (hottest["part"], hottest["time"], molten["reading"]) == ("cell_2", 10, None)
    assert [row["reading"][0] for row in (hottest, warm, *peak["each"])] == pytest.approx([20, 2.5, 10, 20])
    histories = data["probes"]["charts"][-1]["parts"]
    assert [(part, points[5][1]) for part, points in histories] == [("cell_2", 10), ("cell_1", 5)]
    slopes = {row["name"]: row["slopes"][0] for row in data["sensitivities"]["rows"]}
    names = ["hottest", "warm", "lowest of peak", "peak.cell_2"]
    assert [slopes[name] for name in names] == pytest.approx([20, -2.5, 10, 20], rel=1e-3)


def test_3d_page_holds_each_parts_skin():
    solve(write("stack.toml", STACK))
    points, triangles, [u] = unpack(report("stack.hdf")["picture"])
    assert area(points, triangles) == pytest.approx(10 + 6)
    np.testing.assert_allclose(u, points @ [1, 2, 3], atol=1e-3)


def test_page_holds_the_arrows_of_a_flow_and_the_rows_of_a_channel():
    solve(write("half.toml", HALF))
    data = report("half.hdf")
    picture, arrows = data["picture"], data["picture"]["arrows"]
    points, vectors = (
        np.frombuffer(base64.b64decode(arrows[key]), kind).reshape(-1, 3)
        for key, kind in (("points", "<f4"), ("vectors", "<i2"))
    )
    _, y, _ = (picture["centre"] + picture["size"] * points).T
    assert 100 < len(y) <= 1000
    assert vectors * arrows["speed"] / 32767 == pytest.approx(np.outer(1 - y**2, [1, 0, 0]), abs=1e-4)
    assert [name for name, _ in data["cooling"]["openings"]] == ["left", "right"]

    solve(write("tube.toml", TUBE))
    [[name, inlet, outlet, *_]] = report("tube.hdf")["cooling"]["channels"]
    assert (name, inlet[0], outlet[2][:5]) == ("water", 20, "22.39")


def test_long_run_is_thinned_in_time_and_in_space(blocks):
    solve(blocks, *settings("time.step=0.02", "time.write_every=1", "subdomain.a.cells=[150, 150]"))
    picture = report("blocks.hdf")["picture"]
    points, triangles, u = unpack(picture)
    assert (picture["written"], len(picture["times"]), picture["times"][-1]) == (51, 41, 1)
    assert 8000 < len(points) < 151**2
    assert area(points, triangles) == pytest.approx(2, rel=0.02)
    np.testing.assert_allclose(u - 2 * np.array(picture["times"])[:, None], 0, atol=1e-5)


def test_page_holds_named_fields_without_u():
    solve(write("curing.toml", CURING))
    data = report("curing.hdf")
    assert [field["label"] for field in data["picture"]["fields"]] == ["V", "|V_flux|", "c"]
    points, _, voltage = unpack(data["picture"], "V")
    np.testing.assert_allclose(voltage, np.outer(data["picture"]["times"], points[:, 0]), atol=1e-4)
    assert (data["network"]["field"], data["network"]["relaxers"][0]["flow"]) == ("V", pytest.approx(-3))
    assert [list(field["boundaries"]) for field in data["summary"]["fields"].values()] == [["ground", "terminal"], []]


def test_many_fields_give_up_fluxes_and_steps():
    fields = "".join(f"field.f{it} = {{ diffusion = 1, capacity = 1, initial = {it} }}\n" for it in range(20))
    model = f"[subdomain.a]\nrectangle = [[0, 0], [1, 1]]\ncells = [1, 1]\n{fields}[time]\nend = 20\nstep = 1\n"
    solve(write("many.toml", model))
    picture = report("many.hdf")["picture"]
    assert (len(picture["fields"]), picture["lacksFluxes"], len(picture["times"])) == (20, True, 16)
    np.testing.assert_allclose(unpack(picture, "f17")[2], 17)


def test_failed_run_and_a_part_without_a_field_have_pages(wall):
    write("film.py", blocks_of(ROOT / "docs/wrapping.md", "python")[0])
    model = blocks_of(ROOT / "docs/wrapping.md", "ini")[0].replace('"python3"', json.dumps(sys.executable))
    solve(write("film.toml", model), env={"PYTHONPATH": str(ROOT / "python")})
    data = report("film.hdf")
    assert (data["picture"]["fields"][0]["ranges"], len(data["network"]["relaxers"])) == ([pytest.approx([0, 3])], 1)

    assert sciagents("run", wall, *settings("solve.max_iterations=1", "defaults.split=4")).status == 1
    assert "no convergence" in report("wall.hdf")["summary"]["reason"]


def test_each_bridged_job_has_a_page_of_its_own_parts(wall):
    with started("run", wall, "--only", "brick", "--join", "meeting", "-o", "brick.hdf") as other:
        solve(wall, "--only", "stone", "--join", "meeting", "-o", "stone.hdf")
        other.communicate()
    for part, name in enumerate(["brick.hdf", "stone.hdf"]):
        data = report(name)
        assert [patch[0] for patch in data["picture"]["patches"]] == [part]
        assert len(data["network"]["relaxers"]) == 1


def test_page_is_named_after_the_result_and_never_replaces_it_or_the_model(wall):
    solve(wall)
    assert sciagents("report", "wall.hdf", ranks=2).stdout == "The report is in wall.html\n"
    assert sciagents("report", "wall.hdf", "-o", "./wall.hdf").status == 2
    assert h5py.is_hdf5("wall.hdf")
    assert (sciagents("report", "wall.hdf", "-o", wall).status, Path(wall).read_text()) == (2, WALL)


@pytest.mark.parametrize(
    ("dataset", "value"),
    [("VTKHDF/Connectivity", 10**9), ("VTKHDF/Types", 77), ("VTKHDF/Offsets", 10**12), ("VTKHDF/Points", np.nan)],
)
def test_damaged_result_is_refused(wall, dataset, value):
    solve(wall)
    # Without its checksum.
    Path("wall.hdf").write_bytes(Path("wall.hdf").read_bytes()[512:])
    with h5py.File("wall.hdf", "r+") as file:
        file[dataset][0] = value
    outcome = sciagents("report", "wall.hdf")
    assert (outcome.status, "wall.hdf: the result is damaged" in outcome.stderr) == (2, True)
    assert not list(Path().glob("*.html*"))


def test_what_is_no_result_is_refused(wall):
    solve(wall)
    Path("cut.hdf").write_bytes(Path("wall.hdf").read_bytes()[:5000])
    with h5py.File("wall.hdf", "r+") as file:
        file["sciagents"].attrs["format_version"] = 2
    causes = {wall: "not a whole result", "cut.hdf": "not a whole", "no.hdf": "cannot read", "wall.hdf": "newer"}
    for path, cause in causes.items():
        outcome = sciagents("report", path)
        assert (outcome.status, cause in outcome.stderr) == (2, True), outcome.stderr


def browse(steps="return null"):
    """Opens page.html and runs `steps` there. Returns their value and the screenshot. Nothing may be logged."""
    driver = f"""<script>
        const $ = (selector) => document.querySelector(selector), drawn = () => new Promise((go) => setTimeout(go, 50));
        const texts = (selector) => [...document.querySelectorAll(selector)].map((it) => it.textContent);
        const set = async (selector, value, kind) => {{
          $(selector).value = value; $(selector).dispatchEvent(new Event(kind)); await drawn();
        }};
        const hover = (right, down) => {{
          const {{ x, y, width, height }} = $("canvas").getBoundingClientRect();
          $("canvas").dispatchEvent(new PointerEvent("pointermove", {{ clientX: x + right * width, clientY: y + down * height }}));
          return $("#readout").value;
        }};
        drawn().then(async () => {{ {steps} }}).then((value) => (document.body.dataset.value = JSON.stringify(value)));
    </script>"""  # noqa: E501
    write("driven.html", Path("page.html").read_text(encoding="utf-8").replace("</body>", f"{driver}</body>"))
    options = "headless disable-gpu disable-background-networking enable-logging=stderr dump-dom no-first-run"
    options += " disable-component-update disable-sync disable-quic" + (" no-sandbox" if os.geteuid() == 0 else "")
    options += " user-data-dir=profile window-size=1200,1900 virtual-time-budget=5000 screenshot=page.png"
    command = ["chromium", *(f"--{option}" for option in options.split()), Path("driven.html").resolve().as_uri()]
    done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=TIMEOUT)
    # Errors of scripts are logged, and so is any request that the page's policy blocks.
    assert [line for line in done.stderr.splitlines() if "CONSOLE" in line] == []
    return json.loads(html.unescape(re.search('<body data-value="([^"]*)"', done.stdout)[1])), imread("page.png")


def read_out(text):
    value, at, part = re.fullmatch(r".* ≈ (\S+) at \((.*?)\) in (.*)", text).groups()
    return float(value), np.array(at.split(", "), float), part


@pytest.mark.slow
def test_browser_shows_every_section_and_names_as_text():
    report(hostile_wall(), "--with-model")
    page, picture = browse("""return {
        title: document.title, heading: $("h1").textContent, readout: hover(0.3, 0.5),
        row: $("canvas").getBoundingClientRect().y + 200,
        sections: [...document.querySelectorAll("section")].map((it) => it.id),
        injected: document.querySelectorAll("main img, main script").length,
        requests: performance.getEntriesByType("resource").length }""")
    assert (page["title"], page["heading"], page["injected"], page["requests"]) == (TITLE, TITLE, 0, 0)
    assert (
        " ".join(page["sections"]) == "warnings results flows field probes model subdomains seconds network convergence"
    )
    u, (x, _), part = read_out(page["readout"])
    assert (u, part) == (pytest.approx(3 * x, abs=2e-3), HOSTILE)
    (red, _, blue), (hot_red, _, hot_blue) = (picture[int(page["row"]), column, :3] for column in (130, 940))
    assert (blue - red > 0.3, hot_red - hot_blue > 0.3) == (True, True)


@pytest.mark.slow
def test_browser_puts_results_first_with_their_labels_and_units():
    solve(write("warming.toml", WARMING), "--sensitivity", "power")
    report("warming.hdf")
    page, _ = browse("""return { cards: texts(".card strong"), where: texts(".card .note")[0], each: texts(".each td"),
        axes: texts("#probes .label"), field: texts("#shown option")[0], slope: texts("#sensitivities td").slice(0, 3),
        order: texts("h2") }""")
    assert page["order"][:5] == ["Warnings", "Results", "Field", "Histories", "Sensitivities"]
    assert (page["cards"], page["each"][::3]) == (["20 °C", "2.5 s", "no value"], ["cell_1", "cell_2"])
    assert re.fullmatch(r"in cell_2, at \(.*\), at t = 10 s", page["where"])
    assert page["axes"][:4] == ["Time, s", "hottest, °C", "Time, s", "what warm measures"]
    assert (page["field"], page["slope"]) == ("Temperature, °C", ["power = 1 W", "20", "+0.2 °C"])


@pytest.mark.slow
def test_browser_shows_the_nearest_surface_and_hides_parts():
    solve(write("stack.toml", STACK))
    report("stack.hdf")
    readouts, _ = browse("""const top = hover(0.42, 0.2), front = hover(0.42, 0.7), before = hover(0.42, 0.45);
        $("#parts input").click(); await drawn(); return [top, front, before, hover(0.42, 0.45)]""")
    top, front, before, after = map(read_out, readouts)
    assert [top[1][2], front[1][1], after[1][2]] == pytest.approx([2, 0, 1], abs=1e-3)
    assert (before[2], after[2]) == ("high", "low")
    assert [u for u, _, _ in (top, front)] == pytest.approx([at @ [1, 2, 3] for _, at, _ in (top, front)], abs=5e-3)


@pytest.mark.slow
def test_browser_slides_through_time():
    solve(write("blocks.toml", BLOCKS))
    report("blocks.hdf")
    steps = 'const end = hover(0.3, 0.5); await set("#step", 3, "input");'
    (end, earlier, time, charts), _ = browse(
        steps + 'return [end, hover(0.3, 0.5), $("#time").value, $("#probes .chart h3").textContent]'
    )
    assert (read_out(end)[0], read_out(earlier)[0], time, charts) == (2, 0.6, "t = 0.3", "mean")


@pytest.mark.slow
def test_browser_draws_every_field_of_a_deformed_part():
    solve(ROOT / "inputs/bimetal-strip.toml")
    report("bimetal-strip.hdf")
    (first, pictures), _ = browse("""const first = $("#shown").value, pictures = [];
        for (const { value } of $("#shown").options) {
          await set("#shown", value, "change"); pictures.push($("canvas").toDataURL());
        }
        $("#deformed").click(); await drawn(); return [first, new Set([...pictures, $("canvas").toDataURL()]).size]""")
    assert (first, pictures) == ("von_mises", 11)


@pytest.mark.slow
@pytest.mark.parametrize("has_u", [False, True])
def test_browser_shows_each_field_with_its_tables(has_u):
    # Every object of JavaScript has a member of this name.
    model = (WARM_CURING if has_u else CURING).replace("field.c", "field.constructor")
    model = model.replace("terminal =", f"{json.dumps(HOSTILE)} =")
    solve(write("curing.toml", model))
    report("curing.hdf")
    page, _ = browse("""const first = $("#shown").value; await set("#shown", "constructor", "change");
        const cells = (name) => [...document.querySelectorAll(`#field-${name} td`)].map((it) => it.textContent);
        return { first, lead: hover(0.3, 0.5), resin: hover(0.6, 0.5), cure: cells("constructor"), V: cells("V"),
            u: cells("u"), injected: document.querySelectorAll("main img, main script").length }""")
    assert (page["first"], page["u"][:1], page["injected"]) == (("u", ["lead"], 0) if has_u else ("V", [], 0))
    assert re.fullmatch(r"no constructor at .* in lead", page["lead"])
    assert re.fullmatch(r"constructor ≈ 2 at .* in resin", page["resin"])
    assert (page["cure"], page["V"][6:12]) == (["resin", "2", "2"], ["ground", "3", "1", HOSTILE, "-3", "1"])


@pytest.mark.slow
def test_browser_stretches_a_slender_model_and_says_why_the_run_failed(blocks):
    slender = ["subdomain.a.rectangle=[[0, 0], [1, 0.001]]", "subdomain.b.rectangle=[[1, 0], [2, 0.001]]"]
    assert sciagents("run", blocks, *settings(*slender, "subdomain.b.diffusion=0.55 - t")).status == 1
    report("blocks.hdf")
    (outcome, stretched, true, ends), _ = browse("""const stretched = hover(0.3, 0.3);
        $("#stretched").click(); $("#fitted").click(); await drawn();
        const ends = [...document.querySelectorAll("[type=number]")].map((it) => Number(it.placeholder));
        return [$("#outcome").textContent, stretched, hover(0.3, 0.3), ends]""")
    assert re.fullmatch(r"Why the run failed.*`diffusion`.*ends at t = 0\.5\.", outcome)
    u, (_, y), part = read_out(stretched)
    assert (u, 0.0005 < y < 0.001, part, true, ends) == (pytest.approx(1), True, "a", "", [0.99, 1.01])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shape", "cells", "surface"),
    [("rectangle = [[0, 0], [2, 1]]", [1000, 1000], 2), ("box = [[0, 0, 0], [2, 1, 0.001]]", [710, 710, 1], 4.006)],
    ids=["2d", "foil"],
)
def test_a_million_unknowns_fit(shape, cells, surface):
    model = f"[subdomain.part]\n{shape}\ncells = {cells}\nelement = 'p1'\ndiffusion = 1\n"
    assert solve(write("big.toml", model + "[boundary]\nleft.value = 0\nright.value = 2\n"))["unknowns"] > 1e6
    points, triangles, [u] = unpack(report("big.hdf")["picture"])
    assert len(points) > 40_000
    assert area(points, triangles) == pytest.approx(surface, rel=0.01)
    np.testing.assert_allclose(u, points[:, 0], atol=1e-4)
    value, at, _ = read_out(browse("return hover(0.4, 0.5)")[0])
    assert value == pytest.approx(at[0], abs=2e-3)
