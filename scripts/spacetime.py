#!/usr/bin/env python3
"""Draw the space-time diagram of a file that `sciagents run --trace` wrote.

Each rank is a line, and each message runs from a filled dot to a hollow one. Time is logical: an event stands one step
after the latest that it depends on. In a browser, the pointer on a message shows its text and its clock.
"""

import argparse
import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from drawing import COLOURS, MARK, check_output, dot, label, line, picture

VERSION = 1
STEP, ROW, MARGIN, LEGEND_ROW = 9, 50, 60, 15

Event = dict[str, Any]
Place = tuple[int, int]


@dataclass
class Arrow:
    """From one rank and logical time to another."""

    start: Place
    end: Place
    verb: str
    hint: str


def read(path: Path) -> list[list[Event]]:
    """Each rank's events, in order. A job that was killed may have left half a line."""
    with path.open(encoding="utf-8") as file:
        header = json.loads(file.readline())
        if not isinstance(header, dict) or header.get("format") != "sciagents-trace":
            raise ValueError("it is not a trace")
        if header["version"] != VERSION:
            raise ValueError(f"it is of version {header['version']}, and this script reads version {VERSION}")
        ranks: list[list[Event]] = [[] for _ in range(header["ranks"])]
        for event in (json.loads(text) for text in file if text.endswith("\n")):
            ranks[event["rank"]].append(event)
    return ranks


def logical_times(ranks: list[list[Event]]) -> list[list[int]]:
    """Lamport's clocks. A rank's end early where it received something that the trace lacks."""
    times: list[list[int]] = [[] for _ in ranks]
    ready, waiting = list(range(len(ranks))), defaultdict[Place, list[int]](list)
    while ready:
        rank = ready.pop()
        own = times[rank]
        while len(own) < len(ranks[rank]):
            event, latest = ranks[rank][len(own)], own[-1] if own else -1
            if event["event"] == "receive":
                if len(times[event["from"]]) < event["sent"]:
                    waiting[event["from"], event["sent"]].append(rank)
                    break
                latest = max(latest, times[event["from"]][event["sent"] - 1])
            own.append(latest + 1)
            ready += waiting.pop((rank, len(own)), [])
    return times


def arrows(ranks: list[list[Event]]) -> Iterator[Arrow]:
    times = logical_times(ranks)
    for rank, events in enumerate(ranks):
        for event, time in zip(events, times[rank], strict=False):
            if event["event"] == "receive":
                sender, index = event["from"], event["sent"] - 1
                send = ranks[sender][index]
                verb = re.findall(r":content\((\w+)", send["message"])[0]
                hint = f"{send['message'][:300]}\nclock {json.dumps(send['clock'])}"
                yield Arrow((sender, times[sender][index]), (rank, time), verb, hint)


def draw(ranks: int, shown: list[Arrow]) -> str:
    first, last = min(arrow.start[1] for arrow in shown), max(arrow.end[1] for arrow in shown)
    verbs = list(dict.fromkeys(arrow.verb for arrow in sorted(shown, key=lambda arrow: arrow.start[1])))
    colours = {verb: COLOURS[index % len(COLOURS)] for index, verb in enumerate(verbs)}

    def at(rank: int, time: int) -> tuple[float, float]:
        return MARGIN + STEP * (time - first), ROW * (rank + 0.7)

    shapes = [line([at(rank, first), at(rank, last)], "#bbbbbb") for rank in range(ranks)]
    shapes += [label(5, at(rank, 0)[1] + 4, f"rank {rank}") for rank in range(ranks)]
    shapes += [label(at(0, time)[0], 14, str(time), "middle") for time in range(first, last + 1) if time % 20 == 0]
    for arrow in shown:
        start, end, colour = at(*arrow.start), at(*arrow.end), colours[arrow.verb]
        shapes += [line([start, end], colour, arrow.hint), dot(*start, colour), dot(*end, colour, is_filled=False)]
    top = ROW * (ranks + 0.3)
    shapes += [label(MARGIN, top + LEGEND_ROW * row, verb, colour=colours[verb]) for row, verb in enumerate(verbs)]
    return picture(max(at(0, last)[0] + MARGIN, 250), top + LEGEND_ROW * len(verbs), shapes)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trace", type=Path)
    parser.add_argument("-o", "--output", type=Path, help="default: the trace's name plus .svg")
    parser.add_argument("--start", type=int, default=0, help="the first logical time to draw; default: 0")
    parser.add_argument("--length", type=int, default=1000, help="how much logical time to draw; default: 1000")
    given = parser.parse_args()
    try:
        ranks = read(given.trace)
    except (OSError, ValueError) as error:
        parser.error(f"cannot read {given.trace}: {error}")
    every = list(arrows(ranks))
    shown = [arrow for arrow in every if given.start <= arrow.start[1] < given.start + given.length]
    end = max((arrow.end[1] for arrow in every), default=0)
    if not shown:
        parser.error(f"no message is sent then; the trace ends at logical time {end}")
    output = given.output or Path(f"{given.trace}.svg")
    try:
        check_output(output, MARK)
        output.write_text(draw(len(ranks), shown), encoding="utf-8")
    except OSError as error:
        parser.error(str(error))
    print(f"{output}: {len(shown)} of {len(every)} messages; the trace ends at logical time {end}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
