#!/usr/bin/env python3
"""Collects the results of a parameter sweep in one CSV table: a row a run, with what was set, the probes and the flows.

    scripts/collect_sweep.py sweep/*.hdf -o sweep.csv

A file that cannot be read gets a row that says so, and the exit status is then 1. It needs the package in python/.
"""

import argparse
import sys
from pathlib import Path
from typing import Any

from sciagents import Result, Table


def number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def flows_and_errors(summary: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """The columns of `u`, from the whole summary, or those of a named field, from its entry in `fields`."""
    kinds = ("boundaries", "interfaces")
    flows = {f"{prefix}{kind}.{name}.flow": it["flow"] for kind in kinds for name, it in summary[kind].items()}
    return flows | {f"{prefix}error.{norm}": size for norm, size in summary.get("error", {}).items()}


def read(path: Path) -> dict[str, Any]:
    with Result(path) as result:
        summary, changes = result.summary, [change.partition("=") for change in result.overrides]
        named = [flows_and_errors(own, f"fields.{name}.") for name, own in summary.get("fields", {}).items()]
        return {
            **{key: summary[key] for key in ("status", "iterations", "unknowns")},
            "refine": result.refine,
            **{f"set.{key.strip()}": number_or_text(value) for key, _, value in changes},
            **{f"probes.{name}": value for name, value in summary["probes"].items() if name not in result.lines},
            **(flows_and_errors(summary) if "u" in result.fields or not named else {}),
            **{column: value for columns in named for column, value in columns.items()},
            **{key: summary[key] for key in ("estimated_error", "reason") if key in summary},
            "warnings": len(summary["warnings"]),
            "seconds": summary["seconds"]["total"],
        }


def row(path: Path) -> dict[str, Any]:
    try:
        return {"file": str(path)} | read(path)
    except (OSError, ValueError) as error:
        print(f"error: cannot read {path}: {error}", file=sys.stderr)
        return {"file": str(path), "status": "unreadable"}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", nargs="+", type=Path)
    parser.add_argument("-o", "--output", type=Path, help="the table; standard output by default")
    arguments = parser.parse_args()
    rows = [row(path) for path in arguments.results]
    found = dict.fromkeys(column for row in rows for column in row)
    # What was varied comes first, also if the first run left it as the model has it.
    columns = sorted(found, key=lambda column: (column != "file", not column.startswith("set.")))
    table = Table({column: [row.get(column) for row in rows] for column in columns})
    try:
        table.to_csv(arguments.output or sys.stdout)
    except OSError as error:
        parser.error(str(error))
    return int(any(row["status"] == "unreadable" for row in rows))


if __name__ == "__main__":
    sys.exit(main())
