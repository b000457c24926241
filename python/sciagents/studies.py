"""Runs the program from Python: once, over many values, or to fit measurements."""

import csv
import math
import os
import shutil
import tempfile
import warnings
import weakref
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

from ._program import Model, Progress, RunError, RunWarning, call, model_file, toml
from .results import Reading, Result
from .tables import Table

File = str | os.PathLike[str]
Bounds = tuple[float | None, float | None]


def _names(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _options(settings: Mapping[str, Any] | None, threads: int | None, refine: int, steady: bool) -> list[str]:
    options = [f"--set={key}={toml(value)}" for key, value in (settings or {}).items()]
    return ["--json", f"--refine={refine}", *options, *[f"--threads={threads}"] * bool(threads), *["--steady"] * steady]


def _warn(messages: Iterable[str]) -> None:
    for message in dict.fromkeys(messages):
        warnings.warn(message, RunWarning, stacklevel=3)


def _folder(output: File | None, model: Model, ending: str) -> Path:
    return Path(output or f"{'model' if isinstance(model, Mapping) else Path(model).stem}.{ending}")


def run(
    model: Model,
    *,
    set: Mapping[str, Any] | None = None,
    sensitivity: str | Iterable[str] = (),
    output: File | None = None,
    ranks: int | None = None,
    threads: int | None = None,
    refine: int = 0,
    steady: bool = False,
    progress: Progress = True,
) -> Result:
    """Solves a model, as `sciagents run` does, and opens its result.

        result = sciagents.run("oven.toml", set={"power": 600}, sensitivity="power")
        print(result.probe("wall"), result.sensitivity("wall", "power"))

    Without `output`, the result is a temporary file that goes when the `Result` does.
    Raises `InputError` or `RunError` with the program's message, and passes its warnings on as `RunWarning`.
    """
    folder = Path(tempfile.mkdtemp(prefix="sciagents-"))
    path = Path(output or folder / "result.hdf")
    options = [*_options(set, threads, refine, steady), *(f"--sensitivity={name}" for name in _names(sensitivity))]
    try:
        with model_file(model) as file:
            summary, error = call(["run", *options, f"--output={path}", "--", file], ranks, progress)
        if error:
            raise error
        result = Result(path)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    weakref.finalize(result, shutil.rmtree, folder, ignore_errors=True)
    _warn(summary["warnings"])
    return result


@dataclass(frozen=True)
class Run:
    """One run of a sweep or a fit. A run that has failed has no `path`, and its summary has the `reason`."""

    set: dict[str, float | str]
    summary: dict[str, Any]
    path: Path | None

    def open(self) -> Result:
        if self.path is None:
            raise RunError(self.summary["reason"])
        return Result(self.path)


def _runs(record: dict[str, Any], folder: Path) -> list[Run]:
    return [Run(it["set"], it["summary"], folder / it["result"] if "result" in it else None) for it in record["runs"]]


def _table(path: Path) -> Table:
    """A column with no text has numbers, and NaN where it is empty."""

    def column(cells: list[str]) -> list[Any]:
        try:
            return [float(cell or "nan") for cell in cells]
        except ValueError:
            return cells

    with path.open(encoding="utf-8-sig", newline="") as file:
        return Table({name: column(cells) for name, *cells in zip(*csv.reader(file), strict=True)})


@dataclass(frozen=True)
class Sweep:
    runs: list[Run]
    #: The columns of `sweep.csv`, such as `set.power` and `probes.wall`.
    table: Table
    report: Path


def sweep(
    model: Model,
    vary: Mapping[str, Iterable[Any]],
    *,
    set: Mapping[str, Any] | None = None,
    sensitivity: str | Iterable[str] = (),
    output: File | None = None,
    ranks: int | None = None,
    ranks_per_run: int = 1,
    threads: int | None = None,
    refine: int = 0,
    steady: bool = False,
    fresh: bool = False,
    progress: Progress = True,
) -> Sweep:
    """Solves a model for all combinations of some values, as `sciagents sweep` does.

        table = sciagents.sweep("oven.toml", {"power": [400, 600], "wall": numpy.linspace(0.1, 0.3, 5)}).table

    A run that fails raises nothing, but gives a `RunWarning`, and a row that says why.
    """
    folder, options = _folder(output, model, "sweep"), _options(set, threads, refine, steady)
    for key, values in vary.items():
        options.append(f"--vary={key}={values if isinstance(values, str) else ','.join(map(toml, values))}")
    options += [f"--sensitivity={name}" for name in _names(sensitivity)]
    options += [f"--ranks-per-run={ranks_per_run}", f"--output={folder}", *["--fresh"] * fresh]
    with model_file(model) as file:
        record, error = call(["sweep", *options, "--", file], ranks, progress)
    if error and record is None:
        raise error
    runs = _runs(record, folder)
    failures = (f"the run with {it.set} has failed: {it.summary['reason']}" for it in runs if it.path is None)
    _warn([*failures, *(warning for it in runs for warning in it.summary.get("warnings", ()))])
    return Sweep(runs, _table(folder / "sweep.csv"), folder / "sweep.html")


class Parameter(TypedDict):
    value: float
    #: None if the data do not fix the parameter.
    standard_error: float | None
    #: How far the error bars of the probes could move the value.
    model_error: float | None
    start: float
    bounds: list[float | None]
    at_bound: bool


@dataclass(frozen=True)
class Fit:
    parameters: dict[str, Parameter]
    correlation: list[list[float | None]]
    #: The columns of `fit.csv`, with a row for each measurement.
    residuals: Table
    warnings: list[str]
    #: The runs with the fitted values.
    runs: list[Run]
    report: Path

    @property
    def values(self) -> dict[str, float]:
        """The fitted values, as `set` takes them."""
        return {name: it["value"] for name, it in self.parameters.items()}

    def __getitem__(self, name: str) -> Reading:
        """A parameter's value with its standard error, which is NaN if it is not known."""
        error = self.parameters[name]["standard_error"]
        return Reading(self.parameters[name]["value"], math.nan if error is None else error)


def fit(
    model: Model,
    free: str | Iterable[str] | Mapping[str, Bounds | None],
    data: File | Mapping[str, Iterable[float]],
    *,
    columns: Mapping[str, str | None] | None = None,
    set: Mapping[str, Any] | None = None,
    output: File | None = None,
    ranks: int | None = None,
    threads: int | None = None,
    refine: int = 0,
    steady: bool = False,
    progress: Progress = True,
) -> Fit:
    """Finds parameters from measurements, as `sciagents fit` does.

        h, standard_error = sciagents.fit("block.toml", {"h": (1, 100)}, "readings.csv")["h"]

    `data` is a file, or its columns by name. `columns` says what a header stands for, where None leaves the column out.
    """
    folder, options = _folder(output, model, "fit"), _options(set, threads, refine, steady)
    for name, bounds in (free if isinstance(free, Mapping) else dict.fromkeys(_names(free))).items():
        low, high = ("" if bound is None else toml(bound) for bound in bounds or (None, None))
        options.append(f"--free={name}={low}:{high}")
    options += [
        f"--column={header}={name}" if name else f"--ignore={header}" for header, name in (columns or {}).items()
    ]
    with model_file(model) as file, tempfile.TemporaryDirectory(prefix=".sciagents-", dir=".") as scratch:
        if not isinstance(data, str | os.PathLike):
            table, data = Table({name: list(column) for name, column in data.items()}), Path(scratch, "data.csv")
            table.to_csv(data)
        record, error = call(
            ["fit", *options, f"--data={os.fspath(data)}", f"--output={folder}", "--", file], ranks, progress
        )
    if error:
        raise error
    _warn(record["warnings"])
    residuals, report = _table(folder / "fit.csv"), folder / "fit.html"
    return Fit(
        record["parameters"], record["correlation"], residuals, record["warnings"], _runs(record, folder), report
    )
