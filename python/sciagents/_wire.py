"""Messages on a pipe: one line of KQML, and then the bytes of the arrays that it announces."""

import json
import re
from collections.abc import Iterator
from io import BufferedReader, BufferedWriter
from typing import Any

import numpy as np

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[\w+.-]+\(?|\S')
_TYPES = {"f64": "<f8", "i64": "<i8", "u8": "u1"}
_LITERALS = {"nil": None, "true": True, "false": False, "NaN": np.nan, "inf": np.inf}


class _Parser:
    def __init__(self, text: str, pipe: BufferedReader) -> None:
        self.tokens = _TOKEN.findall(text)[::-1]
        self.pipe = pipe

    def items(self, end: str) -> Iterator[Any]:
        while self.tokens[-1] != end:
            if self.tokens[-1] in (",", ":"):
                self.tokens.pop()
            yield self.term()
        self.tokens.pop()

    def term(self) -> Any:
        token = self.tokens.pop()
        if token == "[":
            return list(self.items("]"))
        if token == "{":
            items = self.items("}")
            return dict(zip(items, items, strict=True))
        if token.startswith('"'):
            return json.loads(token)
        if token.endswith("("):
            (argument,) = self.items(")")
            is_array = token[:-1] in _TYPES and isinstance(argument, list)
            return self.array(token[:-1], argument) if is_array else {token[:-1]: argument}
        if token[0].isalpha():
            return _LITERALS.get(token, token)
        return int(token) if token.lstrip("-").isdigit() else float(token)

    def array(self, kind: str, shape: list[int]) -> Any:
        array = np.empty(shape, _TYPES[kind])
        if array.size and self.pipe.readinto(array.data.cast("B")) < array.nbytes:
            raise EOFError("sciagents ended in the middle of a request")
        return array


def receive(pipe: BufferedReader) -> tuple[str, dict[str, Any]] | None:
    """The verb and the content of the next request, or None at the end."""
    line = pipe.readline().decode()
    if not line:
        return None
    ((verb, content),) = _Parser(line.partition(":content(")[2], pipe).term().items()
    return verb, content


def _text(value: Any, arrays: list[bytes]) -> str:
    if isinstance(value, np.ndarray):
        kind = next(kind for kind, dtype in _TYPES.items() if value.dtype == dtype)
        arrays.append(value.tobytes())
        return f"{kind}({list(value.shape)})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_text(entry, arrays)}" for key, entry in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(_text(entry, arrays) for entry in value) + "]"
    return "nil" if value is None else json.dumps(value)


def reply(pipe: BufferedWriter, verb: str, content: Any) -> None:
    arrays: list[bytes] = []
    pipe.write(f"(reply :sender solver :receiver relaxer :content({verb}({_text(content, arrays)})))\n".encode())
    pipe.writelines(arrays)
    pipe.flush()


def by_field(names: list[str], content: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """By the name of each field, the table of a request that has its keys."""
    return dict(content["fields"]) if len(names) > 1 else {names[0]: content}


def of_fields(tables: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """The entries of a reply that have the keys of each field."""
    return {"fields": tables} if len(tables) > 1 else next(iter(tables.values()))
