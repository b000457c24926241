"""The Python package's view of a result, and the scripts that are built on it."""

import csv
import json
from pathlib import Path
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest

from conftest import BLOCKS, WALL, script, settings, solve, write
from results import difference
from sciagents import Result, Table

# There is no u. The voltage is V = t x in both parts, and only the resin has c, which does not diffuse and equals 2 t.
CURING = """\
[defaults]
cells = [2, 2]
field.V.diffusion = 3

[subdomain]
lead.rectangle = [[0, 0], [1, 1]]
resin = { rectangle = [[1, 0], [2, 1]], field.c = { capacity = 1, initial = 0, source = 2 } }

[boundary]
ground = { where = "x == 0", field.V.value = 0 }
terminal = { where = "x == 2", field.V.total_influx = "3 * t" }

[time]
end = 1
step = 0.25
"""
# CURING, in which the lead alone has u, and that equals x.
WARM_CURING = f"""\
{CURING}
[material.warm]
diffusion = 1
capacity = 1
initial = "x"

[boundary.heated]
where = "x == 1"
influx = 1
""".replace("lead.rectangle", 'lead.material = "warm"\nlead.rectangle').replace('"x == 0",', '"x == 0", value = 0,')


@pytest.fixture
def wall():
    return write("wall.toml", WALL + "[probe.across]\nline = [[0.5, 0.5], [2, 0.5]]\npoints = 4\n")


def cells(path, delimiter=","):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))


def test_fields_by_part_after_the_file_has_moved(wall):
    summary = solve(wall, *settings("defaults.split=3"), ranks=3)
    Path("elsewhere").mkdir()
    with Result(Path("wall.hdf").rename("elsewhere/moved.hdf")) as result:
        assert (result.parts, result.fields, len(result.times)) == (["brick", "stone"], ["flux", "u"], 1)
        assert result.summary["probes"] == summary["probes"]
        assert [len(result.points(part)) for part in (*result.parts, None)] == [81, 121, 202]
        np.testing.assert_allclose(result.field("u", "brick"), 3 * result.points("brick")[:, 0], atol=1e-7)
        np.testing.assert_allclose(result.field("u", "stone"), 2 + result.points("stone")[:, 0], atol=1e-7)
        np.testing.assert_allclose(result.field("flux") - [-3, 0, 0], 0, atol=1e-6)
        line = result.line("across")
        np.testing.assert_allclose([line["distance"], line["value"]], [[0, 0.5, 1, 1.5], [1.5, 3, 3.5, 4]], atol=1e-7)
        with pytest.raises(KeyError, match="no part 'brik'; the result has 'brick', 'stone'"):
            result.field("u", "brik")


def test_steps_and_histories():
    model = write("blocks.toml", BLOCKS + '[probe.t]\nat = [1, 1]\n[probe."."]\nat = [0, 0]\n')
    solve(model, "--set", "time.write_every=5")
    with Result("blocks.hdf") as result:
        assert result.times == pytest.approx([0, 0.5, 1])
        for step in (0, 1, -1):
            np.testing.assert_allclose(result.field("u", "b", step), 2 * result.times[step], atol=1e-6)
        with pytest.raises(IndexError):
            result.field(step=3)
        result.probes().to_csv("probes.csv")
    header, *rows = cells("probes.csv")
    assert header == ["t", "mean", "t|probe", "."]
    np.testing.assert_allclose(np.array(rows, float), np.outer(np.linspace(0, 1, 11), [1, 2, 2, 2]), atol=1e-6)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_pyvista_integrates_a_part_at_a_step(blocks):
    solve(blocks, "--set", "subdomain.b.rectangle=[[1, 0], [4, 1]]")
    with Result("blocks.hdf") as result:
        part, whole = result.mesh("b", step=5), result.mesh()
    assert (part.active_scalars_name, set(part["subdomain"])) == ("u", {1})
    assert [mesh.integrate_data()["u"][0] for mesh in (part, whole)] == pytest.approx([3, 8], rel=1e-6)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_named_fields_without_u(ranks):
    solve(write("curing.toml", CURING), ranks=ranks)
    with Result("curing.hdf") as result:
        assert (result.scalar_fields, result.mesh().active_scalars_name) == (["V", "c"], "V")
        assert [result.parts_with(name) for name in "Vc"] == [["lead", "resin"], ["resin"]]
        np.testing.assert_allclose(result.field("V", step=2), 0.5 * result.points()[:, 0], atol=1e-6)
        np.testing.assert_allclose(result.flux("V", "resin", step=2) - [-1.5, 0, 0], 0, atol=1e-6)
        np.testing.assert_allclose(result.field("c", "resin"), 2)
        assert np.isnan(result.field("c", "lead")).all()
        assert result.field_summary("V")["boundaries"]["ground"]["flow"] == pytest.approx(3)
        assert result.field_summary("c")["subdomains"] == {"resin": pytest.approx({"min": 2, "max": 2})}
        for read in (result.field, result.flux, result.field_summary):
            with pytest.raises(KeyError, match="field 'u'; the result has 'V'"):
                read()


def test_u_is_summarised_as_a_named_field_is():
    solve(write("curing.toml", WARM_CURING))
    with Result("curing.hdf") as result:
        assert (result.scalar_fields, result.parts_with("u")) == (["u", "V", "c"], ["lead"])
        assert result.field_summary().keys() == result.field_summary("V").keys()
        assert result.field_summary()["subdomains"] == {"lead": pytest.approx({"min": 0, "max": 1}, abs=1e-6)}
        np.testing.assert_allclose(result.flux(part="lead") - [-1, 0, 0], 0, atol=1e-6)


def test_scripts_cover_named_fields():
    solve(write("curing.toml", CURING), "-o", "a.hdf")
    solve("curing.toml", "-o", "b.hdf", "--set", "subdomain.resin.field.c.source=3")
    assert difference(Path("a.hdf"), [Path("b.hdf")]) == (pytest.approx(0.5), "c of resin")

    Path("edited.hdf").write_bytes(Path("a.hdf").read_bytes()[512:])
    with h5py.File("edited.hdf", "r+") as file:
        summary = json.loads(file["sciagents/summary"][()])
        summary["fields"]["V"]["boundaries"]["ground"]["flow"] = 0
        file["sciagents/summary"][()] = json.dumps(summary)
    assert difference(Path("a.hdf"), [Path("edited.hdf")]) == (pytest.approx(1), "flows of field V")


def test_another_file_or_a_newer_one_is_refused(wall):
    solve(wall)
    with h5py.File("wall.hdf", "r+") as file, h5py.File("other.h5", "w"):
        file["sciagents"].attrs["format_version"] = 2
    for path, cause in [("wall.hdf", "newer format"), ("other.h5", "not a result")]:
        with pytest.raises(ValueError, match=cause):
            Result(path)


@pytest.mark.parametrize("delimiter", ",;\t")
def test_no_text_becomes_a_formula(delimiter):
    names = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t=1", "a;=1", 'a;"=1', "a\r=1", "a,=1", "x-ray"]
    Table({name: [name] for name in names} | {"low": [-2.5]}).to_csv("names.csv")
    texts = [cell for row in cells("names.csv", delimiter) for cell in row]
    assert [text for text in texts if text.lstrip().startswith(tuple("=+-@"))] in ([], ["-2.5"])
    assert cells("names.csv")[1][-2:] == ["x-ray", "-2.5"]


def test_probes_are_plotted_under_their_own_names():
    solve(write("blocks.toml", BLOCKS + "[probe.'$\\nope$']\nline = [[0, 0], [2, 1]]\n"))
    done = script("plot_probes.py", "blocks.hdf")
    assert done.status == 0, done.stderr
    groups = [group.get("id", "") for group in ElementTree.parse("probes.svg").iter()]
    assert [name for name in groups if name.startswith("axes_")] == ["axes_1", "axes_2"]
    assert "<!-- $\\nope$ -->" in Path("probes.svg").read_text(encoding="utf-8")
