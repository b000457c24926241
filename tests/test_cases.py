"""Runs the models in cases/, whose comments say how to run them and what must come out:

# expect probes.E = 18.25 +- 0.01      a value of the JSON summary; "+- 0.1%" is relative
# expect iterations <= 20
# expect status = "converged"
# expect exit = 2                      0 unless stated
# expect stderr ~ diffusion            a regular expression, in any letter case
# args --set n=8                       more arguments for `sciagents run`
# mesh part.geo -2 -format msh22       arguments for Gmsh, which runs first
"""

import json
import re

import pytest

from cases import CASES, expectations, look_up, stage
from conftest import sciagents


def holds(found, relation, wanted):
    match relation, wanted.split(" +- "):
        case "~", _:
            return re.search(wanted, found, re.IGNORECASE) is not None
        case "<=", [bound]:
            return found <= float(bound)
        case "=", [value]:
            return found == json.loads(value)
        case "=", [value, margin]:
            width = abs(float(value)) * float(margin[:-1]) / 100 if margin.endswith("%") else float(margin)
            return abs(found - float(value)) <= width
    raise ValueError(f"unknown expectation: {relation} {wanted}")


@pytest.mark.parametrize("case", sorted(CASES.glob("*/*.toml")), ids=lambda case: f"{case.parent.name}/{case.stem}")
def test_case_meets_its_expectations(case, ranks):
    expected = expectations(case)
    assert expected

    outcome = sciagents(*stage(case), ranks=ranks)

    assert outcome.status == next((int(wanted) for path, _, wanted in expected if path == "exit"), 0), outcome.stderr
    results = {"exit": outcome.status, "stderr": outcome.stderr} | (outcome.summary if outcome.stdout else {})
    for path, relation, wanted in expected:
        found = look_up(results, path)
        assert holds(found, relation, wanted), f"{path} is {found}, expected {relation} {wanted}"
