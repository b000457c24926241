"""The commands, their options, and what they print."""

import re
from pathlib import Path

import pytest
from test_python_results import CURING, WARM_CURING

from conftest import WALL, sciagents, settings, solve, write


def files():
    return sorted(str(path) for path in Path().rglob("*") if path.is_file())


def rows(text):
    return [re.split(r"\s{2,}", line) for line in text.splitlines()]


def test_json_summary(wall, ranks):
    summary = solve(wall, ranks=ranks)
    assert (summary["status"], summary["unknowns"], summary["ranks"]) == ("converged", 9 * 9 + 11 * 11, ranks or 1)
    assert summary["boundaries"] == {
        "left": pytest.approx({"flow": 3, "carried": 0, "measure": 1}),
        "right": pytest.approx({"flow": -3, "carried": 0, "measure": 1}),
    }
    interface = {"from": "brick", "to": "stone", "flow": -3, "measure": 1, "relaxation": "balancing"}
    assert summary["interfaces"] == {"brick|stone": pytest.approx(interface)}
    assert [summary["subdomains"]["stone"][key] for key in ("unknowns", "min", "max")] == pytest.approx([121, 3, 4])
    assert summary["balance"] < 1e-8
    assert summary["warnings"] == []

    seconds = summary["seconds"]
    assert list(seconds) == ["mesh", "assembly", "setup", "solve", "write", "estimate", "total"]
    assert seconds.pop("total") == pytest.approx(sum(seconds.values()))


def test_readable_summary(wall, ranks):
    printed = sciagents("run", wall, ranks=ranks).stdout
    assert printed.count("Converged") == 1
    assert "wall.hdf" in printed
    assert "balance" in printed
    for row in (["joint", "3"], ["left", "3", "1"], ["brick|stone", "brick -> stone", "-3", "1"]):
        assert row in rows(printed)


def test_purely_elastic_summary_shows_no_flows():
    model = "[subdomain.bar]\nbox = [[0, 0, 0], [2, 1, 1]]\ncells = [1, 1, 1]\nelasticity = { young = 1, poisson = 0 }"
    printed = sciagents("run", write("bar.toml", model), "--set", "defaults.element=p1").stdout
    assert (["bar", "24", "0"] in rows(printed), "flow" in printed.lower()) == (True, False)


def test_summary_shows_each_field_where_it_is():
    printed = sciagents("run", write("curing.toml", WARM_CURING)).stdout
    _, *sections = printed.partition("Estimated error")[0].split("\n\nField ")
    u, voltage, cure = ([row[:2] for row in rows(section)[1:] if row != [""]] for section in sections)
    assert [section[0] for section in sections] == ["u", "V", "c"]
    assert u == [
        ["subdomain", "min u"],
        ["lead", "0"],
        ["boundary", "flow of u out"],
        ["ground", "1"],
        ["heated", "-1"],
    ]
    assert voltage[3:6] == [["boundary", "flow of V out"], ["ground", "3"], ["terminal", "-3"]]
    assert cure == [["subdomain", "min c"], ["resin", "2"]]
    assert re.findall(r"\nField (\w+)", sciagents("run", write("cold.toml", CURING)).stdout) == ["V", "c"]


def test_check_names_the_fields_of_each_part(wall):
    model = [write("curing.toml", WARM_CURING), "--set", "subdomain.resin.field.c.element=p1"]
    lead, resin = sciagents("check", *model, "--json").summary["subdomains"].values()
    assert (lead["fields"], resin["fields"], resin["field_elements"]) == (["u", "V"], ["V", "c"], {"c": "p1"})
    assert ["resin", "V, c (p1)"] in rows(sciagents("check", *model).stdout)
    assert ["subdomain", "fields"] not in rows(sciagents("check", wall).stdout)


def test_narrow_gap_is_a_warning_with_its_width(wall):
    apart = settings("subdomain.stone.rectangle=[[1.002, 0], [2, 1]]", "boundary.left.subdomain=brick")
    assert "warning: a gap of 0.002 " in sciagents("run", wall, *apart).stdout
    [warning] = solve(wall, *apart)["warnings"]
    assert warning.startswith('a gap of 0.002 separates subdomains "brick" and "stone"')


def test_result_is_named_after_the_model_in_the_current_folder():
    Path("models").mkdir()
    solve(write("models/wall.v2.toml", WALL))
    assert files() == ["models/wall.v2.toml", "wall.v2.hdf"]


def test_o_names_the_result(wall):
    solve(wall, "-o", "other name.h5")
    assert files() == ["other name.h5", wall]


@pytest.mark.parametrize(
    ("overrides", "joint"),
    [
        (["hot=8"], 6),
        (["hot=8", "hot=2 * 6"], 9),
        (["subdomain.stone.diffusion=7"], 3.5),
        (["subdomain.*.diffusion=5"], 2),
        (["probe.joint.at=[0.5, 0.5]"], 1.5),
    ],
    ids=["parameter", "last-wins", "path", "wildcard", "list"],
)
def test_set_overrides(wall, overrides, joint):
    assert solve(wall, *settings(*overrides))["probes"]["joint"] == pytest.approx(joint)


def test_refine_halves_the_edges(wall):
    subdomains = solve(wall, "--refine", 2)["subdomains"]
    assert [subdomains[name]["unknowns"] for name in ("brick", "stone")] == [33 * 33, 41 * 41]


def test_check_shows_the_network_and_writes_nothing(wall, ranks):
    printed = sciagents("check", wall, ranks=ranks)
    assert printed.status == 0
    assert rows(printed.stdout).count(["brick|stone", "1", "non-matching", "balancing"]) == 1
    assert files() == [wall]


def test_check_foretells_the_choices_and_the_placement_of_a_run():
    model = write("wall.toml", WALL.replace('element = "p2"\ncells = [5, 5]\n', ""))
    overview = sciagents("check", model, "--json", "--ranks", 3).summary
    summary = solve(model, ranks=3)

    assert (overview["status"], overview["dimension"], overview["ranks"]) == ("valid", 2, 3)
    assert overview["subdomains"]["brick"]["advised"] == ["split"]
    assert overview["subdomains"]["stone"]["advised"] == ["element", "cells", "split"]
    for name, solved in summary["subdomains"].items():
        foretold = overview["subdomains"][name]
        assert (foretold["unknowns"], foretold["ranks"]) == (solved["unknowns"], solved["ranks"])
