"""The reports of sweeps and fits, made from their stored files."""

# ruff: noqa: RUF001

import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from test_report import HOSTILE, TITLE, browse, report

from conftest import sciagents, write


def run_of(k, metal):
    if (k, metal) == (1, "tin"):
        return {"set": {"k": k, "metal": metal}, "summary": {"status": "failed", "reason": HOSTILE}}
    peak = 20 + 100 / k + len(metal)
    summary = {
        "status": "converged",
        "labels": {"k": "Conductivity, W/(m K)"},
        "units": {"peak": "°C"},
        "probes": {"peak": peak, "sag": 3.2e-7 * k, "cells": {"a": 1, "b": k}},
        "boundaries": {"base": {"flow": 12500.4}, "side": {"flow": 0}},
        "uncertainty": {"probes": {"peak": 0.028, "sag": 1.9e-8, "cells": {"a": 0, "b": None}}},
    }
    return {"set": {"k": k, "metal": metal}, "result": "run.hdf", "summary": summary}


def sweep(values=(1, 2, 4), metals=("tin", HOSTILE)):
    runs = [run_of(*setting) for setting in itertools.product(values, metals)]
    return {"format": "sciagents-sweep", "version": 1, "title": TITLE, "runs": runs}


def fit(rows):
    """The residuals are 0.1 and -0.1 in turn, but for one outlier."""
    errors = np.where(np.arange(rows) == rows // 3, 7, np.resize([0.1, -0.1], rows))
    residuals = [
        {
            "probe": HOSTILE,
            "line": row + 2,
            "t": row,
            "set": {},
            "measured": row - error,
            "computed": row,
            "residual": error,
        }
        for row, error in enumerate(errors.tolist())
    ]
    h = {
        "value": 24.871,
        "standard_error": 0.125,
        "model_error": 0.02,
        "start": 10,
        "bounds": [0, None],
        "at_bound": False,
    }
    c = h | {"value": 2400, "standard_error": None, "bounds": [1, 2400], "at_bound": True}
    return {
        "format": "sciagents-fit",
        "version": 1,
        "title": TITLE,
        "status": "converged",
        "parameters": {"h": h, "c": c},
        "correlation": [[1, 0.99], [0.99, 1]],
        "residuals": residuals,
        "warnings": [HOSTILE],
        "runs": [],
    }


def page_of(study):
    return report(write("study.json", json.dumps(study)))


def test_sweep_has_a_column_for_each_output_and_a_row_for_a_failed_run():
    data = page_of(sweep())
    names = ["peak", "sag", "highest of cells", "lowest of cells", "flow out of base", "cells.a", "cells.b"]
    assert [output["name"] for output in data["outputs"]] == names
    assert data["outputs"][0]["cells"][:3:2] == [None, [73, 0.028, "73.00 ± 0.03"]]
    assert (data["reasons"], [run["reason"] for run in data["runs"][:2]]) == ([HOSTILE], [0, None])
    # The page is the program's own, so the next one may replace it.
    assert page_of(fit(3))["measurements"] == 3


def test_fit_of_many_rows_keeps_its_outlier_and_the_statistics_of_all():
    [probe] = page_of(fit(100_000))["probes"]
    [series] = probe["series"]
    assert (probe["along"], probe["largest"], probe["line"]) == ("t", 7, 33_335)
    assert probe["rms"] == pytest.approx(np.sqrt((0.01 * 99_999 + 49) / 100_000))
    assert len(series["points"]) < 4000
    assert [33_333, 33_326, 33_333, 7] in series["points"]


def test_damaged_newer_and_foreign_studies_are_refused():
    causes = {
        json.dumps(sweep())[:200]: "the study is damaged",
        json.dumps(sweep() | {"version": 2}): "newer than 1",
        json.dumps(sweep() | {"runs": [{"set": {}, "summary": {}}]}): "run 1 has no status",
        json.dumps(fit(3) | {"residuals": [{"probe": 1}]}): "`residuals`",
        json.dumps({"status": "converged"}): "not a result or a study",
    }
    for text, cause in causes.items():
        outcome = sciagents("report", write("study.json", text))
        assert (outcome.status, "study.json: " in outcome.stderr, cause in outcome.stderr) == (2, True, True)
    assert not list(Path().glob("*.html*"))


@pytest.mark.slow
def test_browser_ranks_and_filters_a_thousand_runs():
    page_of(sweep(range(1, 501)))
    page, _ = browse(
        """const first = { title: document.title, best: texts("tr.best td"), worst: texts("tr.worst td"),
            rows: texts("#runs tbody tr").length, labels: texts(".chart .label").slice(0, 4), ties: texts("#verdict p") };
        $("#all").click(); first.failed = texts("tr.failed td"); first.all = texts("#runs tbody tr").length;
        await set("#sense", "the highest is best", "change"); await set("#only-1", "tin", "change");
        return { ...first, highest: texts(".card.best *"), injected: texts("main img, main script").length }"""  # noqa: E501
    )
    assert (page["title"], page["injected"], page["rows"], page["all"]) == (TITLE, 0, 101, 1000)
    assert page["best"][:6] == ["best", "500", "tin", "23.20 ± 0.03", "(1.60000 ± 0.00019) × 10⁻⁴", "500 (singular)"]
    assert page["worst"][:3] + page["worst"][4:8:3] == ["worst", "1", HOSTILE, "(3.20 ± 0.19) × 10⁻⁷", "12,500.4"]
    assert page["failed"] == ["failed", "1", "tin", HOSTILE]
    assert page["labels"] == ["Conductivity, W/(m K)", "peak, °C", "metal", "peak, °C"]
    # 100 / k lies within two bars of 0.2 from k = 391 on.
    assert page["ties"] == ["The error bars cannot tell the best from 109 other runs."]
    assert page["highest"] == ["best: k = 2, metal = tin", "73.00 ± 0.03 °C"]


@pytest.mark.slow
def test_browser_shows_a_fit():
    page_of(fit(30))
    (cells, warnings, charts, marked, dots), _ = browse(
        """return [texts("#results td"), texts("#warnings li"), texts(".chart h3"), texts("mark"),
            document.querySelectorAll(".chart .dots")[1].getAttribute("d").split("M").length - 1]"""
    )
    assert cells[:8] == ["h", "24.87 ± 0.13", "0.5%", "0.02", "10", "0", "none", ""]
    assert cells[8:11] + cells[-1:] == ["c", "2,400", "cannot be told", "at a bound"]
    assert (warnings, charts[1], marked, dots) == ([HOSTILE], f"{HOSTILE}: residuals", ["0.990"] * 2, 30)


@pytest.mark.slow
def test_browser_writes_numbers_as_people_do():
    page_of(fit(3))
    (numbers, marks), _ = (
        browse("""return [[12500, 0.0042, 3.2e-6, -1234567.8, 0.1 + 0.2, 2.5e10].map((it) => format(it)),
        [[0, 0.31], [999.96, 1000.11], [0, 2.1e-6]].map((range) => tickTexts(ticks(range, 4)))]""")
    )
    assert numbers == ["12,500", "0.0042", "3.2 × 10⁻⁶", "-1,234,568", "0.3", "2.5 × 10¹⁰"]
    assert marks[:2] == [["0", "0.1", "0.2", "0.3"], ["1,000.00", "1,000.05", "1,000.10"]]
    assert marks[2] == ["0", "0.5 × 10⁻⁶", "1.0 × 10⁻⁶", "1.5 × 10⁻⁶", "2.0 × 10⁻⁶"]
