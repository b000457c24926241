"""Starts the program `sciagents`, and follows it to its end."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

#: A model file, or its tables as a dict. The paths in a dict start from the current folder.
Model = str | os.PathLike[str] | Mapping[str, Any]
#: Whether to show the lines of progress, or a function that takes each.
Progress = bool | Callable[[str], object]

BAD_INPUT, STOPPED_ON_REQUEST = 2, 3
#: The seconds that an interrupted program gets to keep what it has solved.
GRACE = 10


class RunError(RuntimeError):
    """The program has failed. The text is its message, and `status` its exit status."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


class InputError(RunError, ValueError):
    """The program has refused the model, an argument or the data."""


class RunWarning(UserWarning):
    """A warning of the program, such as of an accuracy that is not met."""


def toml(value: Any) -> str:
    """A value as TOML on one line. NumPy's arrays and numbers count as lists and numbers."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{toml(str(key))} = {toml(entry)}" for key, entry in value.items()) + "}"
    if isinstance(value, list | tuple | range):
        return "[" + ", ".join(map(toml, value)) + "]"
    if isinstance(value, float):
        return repr(value)
    if isinstance(value, str | int | os.PathLike):
        return json.dumps(value, ensure_ascii=False, default=os.fspath)
    raise TypeError(f"a model cannot hold {value!r}; give a number, a text, a list or a dict")


@contextmanager
def model_file(model: Model) -> Iterator[Path]:
    if not isinstance(model, Mapping):
        yield Path(model)
        return
    # The file lies in the current folder, since that is where its paths start.
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", prefix=".sciagents-", suffix=".toml", dir=".") as file:
        file.writelines(f"{toml(str(key))} = {toml(value)}\n" for key, value in model.items())
        file.flush()
        yield Path(Path(file.name).name)


def _program() -> str:
    in_checkout = Path(__file__).parents[2] / "target/release/sciagents"
    found = os.environ.get("SCIAGENTS") or shutil.which("sciagents") or shutil.which(in_checkout)
    if not found:
        raise FileNotFoundError("the program `sciagents` is not on the PATH; put it there, or name it in SCIAGENTS")
    return str(found)


@contextmanager
def _display(progress: Progress) -> Iterator[Callable[[str], object]]:
    """A terminal and a notebook show one line at a time, and a log keeps them all."""
    if not isinstance(progress, bool):
        yield progress
    elif progress and (sys.stderr.isatty() or "ipykernel" in sys.modules):
        width = shutil.get_terminal_size().columns - 1
        try:
            yield lambda line: print(f"\r{line:{width}.{width}}", end="", file=sys.stderr, flush=True)
        finally:
            print(f"\r{'':{width}}\r", end="", file=sys.stderr, flush=True)
    else:
        yield (lambda line: print(line, file=sys.stderr, flush=True)) if progress else lambda _: None


def call(arguments: Sequence[object], ranks: int | None, progress: Progress) -> tuple[Any, RunError | None]:
    """What the program prints as JSON, or None, and its error if it has failed.

    An exception in this process, such as that of Ctrl-C, stops the program before it is passed on.
    """
    launcher = ["mpirun", "-n", str(ranks)] if ranks and ranks > 1 else []
    # Open MPI would refuse more ranks than cores.
    oversubscribing = {
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    }
    command, lines = [*launcher, _program(), *map(str, arguments)], []
    with tempfile.TemporaryFile() as output, _display(progress) as show:
        with subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.PIPE,
            env=oversubscribing | dict(os.environ),
            encoding="utf-8",
            errors="replace",
        ) as process:
            try:
                for line in process.stderr or ():
                    lines.append(re.sub(r"\.sciagents-\w+\.toml(:\d+)?", "model", line.rstrip()))
                    if not line.startswith(("error: ", "warning: ")):
                        show(lines[-1])
                process.wait()
            finally:
                _stop(process)
        output.seek(0)
        # Some launchers add their own words.
        printed = output.read().decode()
    record = json.JSONDecoder().raw_decode(printed)[0] if printed.startswith("{") else None
    if process.returncode in (0, STOPPED_ON_REQUEST):
        return record, None
    errors = [line.removeprefix("error: ") for line in lines if line.startswith("error: ")]
    message = "\n".join(errors or lines[-10:]) or f"the program has ended with status {process.returncode}"
    return record, (InputError if process.returncode == BAD_INPUT else RunError)(message, process.returncode)


def _stop(process: "subprocess.Popen[str]") -> None:
    try:
        process.terminate()
        process.communicate(timeout=GRACE)
    except subprocess.TimeoutExpired:
        pass
    finally:
        process.kill()
