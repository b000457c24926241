"""The README and the manual: their models, commands and Python run, and their links lead somewhere."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import validation
from cases import BINARY, ROOT
from conftest import sciagents, script, solve, write

README, RESULTS, TUTORIAL = ROOT / "README.md", ROOT / "docs/results.md", ROOT / "docs/tutorial.md"
PAGES = [README, *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def commands(page):
    """The words of each line of shell that starts the program or a Python script, with the number of its ranks."""
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        words = shlex.split(line.split(" > ")[0], comments=True)
        if words[:1] == ["mpirun"] and "sciagents" in words:
            yield words[words.index("sciagents") :], words[2]
        elif words and re.fullmatch(r"sciagents|(scripts|inputs)/\w+\.py", words[0]):
            yield words, None


def keys(table):
    """The paths of all keys, at any depth."""
    nested = {f"{key}.{inner}" for key, value in table.items() if isinstance(value, dict) for inner in keys(value)}
    return table.keys() | nested


def figures(line):
    """The words of a line of output, and its numbers, without the error bar and the place that vary with the mesh."""
    line = re.sub(r" ± \S+| at \(.*\)", "", line)
    number = r"(?<!\S)-?\d[\d.e-]*(?!\S)"
    return re.sub(number, "#", line).split(), list(map(float, re.findall(number, line)))


def misquoted(page, output):
    """The lines that the page quotes, but that are not in the output."""
    printed = [(words, pytest.approx(numbers, rel=1e-3)) for words, numbers in map(figures, output.splitlines())]
    return [line for line in "".join(blocks(page, "text")).splitlines() if figures(line) not in printed]


@pytest.fixture
def plate():
    return write("plate.toml", blocks(README, "toml")[0])


@pytest.mark.parametrize(
    "model",
    [
        pytest.param(block, id=f"{page.stem}-{index}")
        for page in PAGES
        if page != TUTORIAL  # Its model needs the STEP file, and has a test of its own.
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
        ("docs/viewing.md", None, "underside.csv"),
        ("docs/model.md", "model.toml", "model.hdf"),
        ("docs/running.md", None, "model.html"),
        ("docs/data.md", "cells.toml", "idle.hdf"),
        ("docs/studies.md", "fin.toml", "fin.fit/fit.html"),
        ("docs/python.md", None, None),
        pytest.param("docs/agents.md", "model.toml", "trace.svg", marks=pytest.mark.slow),
    ],
)
def test_commands_work_in_their_order(name, saved_as, made, monkeypatch):
    monkeypatch.setenv("SCIAGENTS", str(BINARY))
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
    assert made is None or Path(made).is_file()


def test_tutorial_prints_what_it_quotes():
    output = ""
    for (program, *arguments), _ in commands(TUTORIAL):
        if program != "sciagents":
            subprocess.run([sys.executable, ROOT / program, *arguments], check=True)
            continue
        outcome = sciagents(*arguments)
        assert (outcome.status, "warning" in outcome.stdout + outcome.stderr) == (0, False), outcome
        output += outcome.stdout
        if arguments[0] == "new":
            write("driver.toml", blocks(TUTORIAL, "toml")[0])
    assert misquoted(TUTORIAL, output) == []
    assert Path("driver.html").is_file()
    assert Path("driver.sweep/sweep.html").is_file()


@pytest.mark.slow
def test_readme_quotes_the_answer_of_its_picture():
    assert misquoted(README, sciagents("run", ROOT / "inputs/power-module.toml").stdout) == []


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
