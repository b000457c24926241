"""A terminal shows one line of progress at a time, and a batch log gets plain lines."""

import os
import pty
import re
from contextlib import suppress

from cases import CASES
from conftest import sciagents, started

MODEL = CASES / "iteration/checker-8-uniform.toml"
CLEAR_LINE = "\r\x1b[2K"


def shown_on_terminal(kind):
    screen, terminal = pty.openpty()
    shown = b""
    with started("run", MODEL, stderr=terminal, env={"TERM": kind}) as process:
        os.close(terminal)
        # Linux reports the end of a terminal's output as an error.
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
        assert process.wait() == 0
    os.close(screen)
    return shown.decode()


def test_batch_log_has_one_plain_line_an_iteration(ranks):
    outcome = sciagents("run", MODEL, "--json", ranks=ranks)
    iterations = re.findall(r"^iteration (\d+): error \S+$", outcome.stderr, re.MULTILINE)
    assert list(map(int, iterations)) == list(range(1, outcome.summary["iterations"] + 1))
    assert "\x1b" not in outcome.stderr


def test_terminal_overwrites_its_line_and_ends_clean():
    shown = shown_on_terminal("xterm")
    assert f"{CLEAR_LINE}iteration 2: " in shown
    assert "\n" not in shown
    assert shown.endswith(CLEAR_LINE)


def test_dumb_terminal_gets_plain_lines():
    shown = shown_on_terminal("dumb")
    assert "\r\niteration 2: " in shown
    assert "\x1b" not in shown


def test_log_level_silences_progress():
    outcome = sciagents("run", MODEL, env={"SCIAGENTS_LOG": "warn"})
    assert (outcome.status, outcome.stderr) == (0, "")
