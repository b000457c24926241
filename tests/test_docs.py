"""The README and the manual: their models, commands and Python run, and their links lead somewhere."""

import json
import re
import shlex
from pathlib import Path

import pytest

import validation
from cases import ROOT
from conftest import sciagents, script, solve, write

README, RESULTS = ROOT / "README.md", ROOT / "docs/results.md"
PAGES = [README, *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def commands(page):
    """The words of each line of shell that starts the program or a Python script, with the number of its ranks."""
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        words = shlex.split(line.split(" > ")[0], comments=True)
        if words[:1] == ["mpirun"] and "sciagents" in words:
            yield words[words.index("sciagents") :], words[2]
        elif words and re.fullmatch(r"sciagents|scripts/\w+\.py", words[0]):
            yield words, None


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


@pytest.mark.parametrize(("index", "command"), [(0, "run"), (2, "check")])
def test_documented_json_has_the_keys_that_are_printed(plate, index, command):
    documented = json.loads(blocks(RESULTS, "json")[index])
    assert keys(documented) == keys(sciagents(command, plate, "--json").summary)


def test_documented_fields_have_the_keys_that_are_printed():
    documented = json.loads(f"{{{blocks(RESULTS, 'json')[1]}}}")["fields"]
    assert keys(documented) == keys(solve(ROOT / "inputs/bolted-busbar.toml")["fields"])


def test_readme_lists_every_example():
    text = README.read_text(encoding="utf-8")
    assert [path.name for path in ROOT.glob("inputs/*.toml") if f"(inputs/{path.name})" not in text] == []


def test_documented_python_reads_a_result(plate, capsys):
    summary = solve(plate)
    [code] = blocks(RESULTS, "python")
    exec(code, {})
    assert list(map(float, capsys.readouterr().out.split())) == [
        summary["probes"]["tip"],
        # The summary has the field's extreme, which may lie between the nodes.
        pytest.approx(summary["subdomains"]["copper"]["max"], rel=1e-4),
    ]


@pytest.mark.parametrize(
    ("name", "saved_as", "made"),
    [
        ("README.md", "plate.toml", "plate.html"),
        ("docs/tutorial.md", "heater.toml", "warming.html"),
        ("docs/viewing.md", None, "underside.csv"),
        ("docs/model.md", "model.toml", "model.hdf"),
        ("docs/running.md", None, "model.html"),
        pytest.param("docs/agents.md", "model.toml", "trace.svg", marks=pytest.mark.slow),
    ],
)
def test_commands_work_in_their_order(name, saved_as, made):
    page = ROOT / name
    Path("inputs").symlink_to(ROOT / "inputs")
    if saved_as:
        write(saved_as, blocks(page, "toml")[0])
    for (program, *arguments), ranks in commands(page):
        outcome = (
            sciagents(*arguments, ranks=ranks) if program == "sciagents" else script(Path(program).name, *arguments)
        )
        assert outcome.status == 0, outcome.stderr
    for code in blocks(page, "python"):
        exec(code, {})
    assert Path(made).is_file()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_have_only_options_that_exist(page):
    """Also those that need a cluster or a live job. What stands before `--help` is parsed."""
    for (program, *arguments), _ in commands(page):
        assert sciagents(*arguments, "--help").status == 0 if program == "sciagents" else (ROOT / program).is_file()


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    targets = [(page.parent / file if file else page, anchor) for file, anchor in links]
    assert [(path, it) for path, it in targets if not path.exists() or (it and it not in anchors(path))] == []


def test_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in README.read_text(encoding="utf-8")] == []


def test_validation_table_is_current():
    assert validation.PAGE.read_text(encoding="utf-8") == validation.current_page(), "run scripts/validation.py"


@pytest.mark.slow
def test_vortex_street_is_within_its_published_ranges():
    found = validation.vortex_street()
    assert [name for name, (low, high) in validation.STREET_RANGES.items() if not low <= found[name] <= high] == []
    assert "".join(validation.street_rows(found)) in validation.PAGE.read_text(encoding="utf-8")
