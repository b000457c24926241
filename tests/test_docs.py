"""The README and the manual: their models and their Python run, and their links lead somewhere."""

import json
import re

import pytest

import validation
from cases import ROOT
from conftest import sciagents, solve, write

README, RESULTS = ROOT / "README.md", ROOT / "docs/results.md"
PAGES = [README, *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def keys(table):
    """The paths of all keys, at any depth."""
    nested = {f"{key}.{inner}" for key, value in table.items() if isinstance(value, dict) for inner in keys(value)}
    return table.keys() | nested


@pytest.fixture
def plate():
    return write("plate.toml", blocks(README, "toml")[0])


@pytest.mark.parametrize(
    "model",
    [
        pytest.param(block, id=f"{page.stem}-{index}")
        for page in PAGES
        for index, block in enumerate(blocks(page, "toml"))
    ],
)
def test_model_solves_without_a_warning(model):
    assert solve(write("model.toml", model))["warnings"] == []


@pytest.mark.parametrize(("index", "command"), list(enumerate(["run", "check"])))
def test_documented_json_has_the_keys_that_are_printed(plate, index, command):
    documented = json.loads(blocks(RESULTS, "json")[index])
    assert keys(documented) == keys(sciagents(command, plate, "--json").summary)


def test_documented_python_reads_a_result(plate, capsys):
    summary = solve(plate)
    [script] = blocks(RESULTS, "python")
    exec(script, {})
    assert list(map(float, capsys.readouterr().out.split())) == [
        summary["probes"]["tip"],
        summary["subdomains"]["copper"]["max"],
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_validation_table_is_current():
    assert validation.PAGE.read_text(encoding="utf-8") == validation.current_page(), "run scripts/validation.py"
