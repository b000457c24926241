#!/usr/bin/env python3
"""Plots the probes of one or more results: each against time, and each line probe along its line at the last time.

    scripts/plot_probes.py hot.hdf cold.hdf --probe junction -o junction.png

It needs matplotlib and the package in python/.
"""

import argparse
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from drawing import check_output
from sciagents import Result

MOST_PANELS = 24

# By probe and abscissa: the label, the abscissas and the values of each curve.
Panels = dict[tuple[str, str], list[tuple[str, Any, Any]]]


def read(paths: list[Path]) -> Panels:
    panels: Panels = defaultdict(list)
    for path in paths:
        with Result(path) as result:
            histories = result.probes()
            times = histories.pop("t")
            for name, values in histories.items() if len(times) > 1 else ():
                panels[name, "t"].append((str(path), times, values))
            for name in result.lines:
                line = result.line(name)
                panels[name, "distance"].append((str(path), line["distance"], line["value"]))
    return panels


def draw(panels: Panels, has_legend: bool) -> Figure:
    # A name with dollar signs is no formula.
    matplotlib.rcParams["text.parse_math"] = False
    figure = Figure(figsize=(7, 2.6 * len(panels)), layout="constrained")
    for row, ((name, abscissa), curves) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(len(panels), 1, row, title=name, xlabel=abscissa)
        axes.grid(alpha=0.3)
        lines = [axes.plot(x, y)[0] for _, x, y in curves]
        if has_legend:
            axes.legend(lines, [label for label, _, _ in curves])
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", nargs="+", type=Path)
    parser.add_argument("--probe", action="append", help="only this probe; may be repeated")
    parser.add_argument("-o", "--output", type=Path, default="probes.svg", help="an SVG, PNG or PDF file")
    arguments = parser.parse_args()
    panels = read(arguments.results)
    if unknown := set(arguments.probe or ()) - {name for name, _ in panels}:
        raise ValueError(f"no curve is called {min(unknown)!r}; there are {[name for name, _ in panels]}")
    panels = {key: curves for key, curves in panels.items() if not arguments.probe or key[0] in arguments.probe}
    if not panels:
        raise ValueError("there is no curve; a steady result has one only for a `line` probe")
    if len(panels) > MOST_PANELS:
        raise ValueError(f"there are {len(panels)} probes; pick up to {MOST_PANELS} with --probe")
    # As matplotlib names it. It signs SVG, PNG and PDF files with its address.
    output = arguments.output if arguments.output.suffix else Path(f"{arguments.output}.png")
    check_output(output, b"https://matplotlib.org")
    draw(panels, len(arguments.results) > 1).savefig(output, dpi=150)


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
