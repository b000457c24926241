"""What a newcomer meets first: `new`, the help, completions, the schema, the licence, and a wrong launcher."""

import re
import shlex
import subprocess
from pathlib import Path

import jsonschema
import pytest
import tomli

from cases import ROOT, TIMEOUT
from conftest import WALL, sciagents, solve, write

PERMISSIVE = {"MIT", "Apache-2.0", "BSD-2-Clause", "BSD-3-Clause", "ISC", "Zlib", "Unicode-3.0", "CC0-1.0"}


def test_new_model_solves_steady_and_in_time_and_is_never_replaced():
    assert sciagents("new", "oven").status == 0
    summary = solve("oven.toml")
    assert (summary["boundaries"]["cooled"]["flow"], summary["warnings"]) == (pytest.approx(400), [])

    edited = re.sub(r"^# (?=\[time|end =|step =)", "", Path("oven.toml").read_text(), flags=re.MULTILINE)
    transient = solve(write("oven.toml", edited), "--set", "defaults.size=0.002")
    assert 25 < transient["probes"]["hottest"] < summary["probes"]["hottest"]
    assert (sciagents("new", "oven.toml").status, Path("oven.toml").read_text()) == (2, edited)


def test_examples_in_the_help_work():
    examples = [
        re.split(r"\s{2,}", line)[1] for line in sciagents("--help").stdout.split("Examples:\n")[1].splitlines()
    ]
    for words in map(shlex.split, examples):
        launcher, arguments = words[: words.index("sciagents")], words[words.index("sciagents") + 1 :]
        assert sciagents(*arguments, ranks=launcher and launcher[-1]).status == 0
    assert Path("oven.html").is_file()


def test_bash_completes_an_option():
    asked = "COMP_WORDS=(sciagents run --ref); COMP_CWORD=2; _sciagents sciagents --ref run; echo $COMPREPLY"
    script = sciagents("completions", "bash").stdout + asked
    assert subprocess.check_output(["bash", write("ask.sh", script)], text=True, timeout=TIMEOUT) == "--refine\n"


def test_schema_accepts_every_valid_model_and_finds_slips():
    schema = sciagents("schema").summary
    jsonschema.Draft7Validator.check_schema(schema)
    faults = lambda text: [it.message for it in jsonschema.Draft7Validator(schema).iter_errors(tomli.loads(text))]  # noqa: E731
    models = [path for folder in ("inputs", "tests/cases") for path in (ROOT / folder).rglob("*.toml")]
    valid = {path.name: faults(path.read_text("utf-8-sig")) for path in models if path.parent.name != "refused"}
    assert len(valid) > 30
    assert {name: found for name, found in valid.items() if found} == {}
    assert faults(WALL.replace('"p2"', '"P2"')) == []
    for right, wrong in [("diffusion", "difusion"), ('"p2"', '"p4"'), ("[1, 0.5]", "[1]"), ("[probe.", "[prob.")]:
        assert faults(WALL.replace(right, wrong)), wrong


@pytest.mark.parametrize("rank", [0, 1])
def test_processes_of_another_mpis_launcher_do_not_each_solve_alone(wall, rank):
    outcome = sciagents("run", wall, env={"PMI_RANK": str(rank), "PMI_SIZE": "2"})
    assert (outcome.status, len(outcome.errors)) == (2, 1 - rank)
    assert all(re.search(r"another MPI; this program was built with \w.*\d\.\d", it) for it in outcome.errors)
    assert not Path("wall.hdf").exists()


def test_every_dependency_allows_a_permissive_licence():
    command = ["cargo", "tree", "--locked", "--edges=normal,build", "--prefix=none", "--format={l}|{p}"]
    listed = subprocess.check_output(command, cwd=ROOT, text=True, timeout=TIMEOUT).splitlines()

    def is_permissive(licence):
        terms = [re.split(" OR |/", term.strip("()")) for term in licence.split(" AND ")]
        return all(PERMISSIVE.intersection(options) for options in terms)

    assert len(listed) > 100
    assert not is_permissive("MIT AND GPL-3.0")
    assert [line for line in listed if not is_permissive(line.split("|")[0])] == []
