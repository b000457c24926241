"""Just enough SVG for the scripts that draw, so that they need no package."""

from collections.abc import Iterable
from html import escape
from pathlib import Path

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7b3294", "#8c510a", "#444444"]
#: In every SVG file that `picture` makes.
MARK = b'font-family="sans-serif" font-size="11">'


def check_output(path: Path, mark: bytes) -> None:
    """A picture may replace only an earlier one, which has its maker's mark."""
    if path.is_file() and path.stat().st_size and mark not in path.read_bytes():
        raise FileExistsError(f"{path} exists, and is not such a picture; choose another name, or delete it")


def element(name: str, inner: str = "", **attributes: str | float) -> str:
    values = {key.replace("_", "-"): v if isinstance(v, str) else f"{round(v, 1):g}" for key, v in attributes.items()}
    return f"<{name} " + " ".join(f'{key}="{escape(v)}"' for key, v in values.items()) + f">{inner}</{name}>"


def label(x: float, y: float, text: str, anchor: str = "start", colour: str = "black") -> str:
    return element("text", escape(text), x=x, y=y, text_anchor=anchor, fill=colour)


def line(points: Iterable[tuple[float, float]], colour: str, hint: str = "", **attributes: str | float) -> str:
    """A browser shows the hint under the pointer."""
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    title = f"<title>{escape(hint)}</title>" if hint else ""
    return element("polyline", title, points=path, stroke=colour, fill="none", **attributes)


def dot(x: float, y: float, colour: str, is_filled: bool = True) -> str:
    return element("circle", cx=x, cy=y, r=2.5, stroke=colour, fill=colour if is_filled else "white")


def picture(width: float, height: float, shapes: Iterable[str]) -> str:
    inner = "\n".join(["", element("rect", width=width, height=height, fill="white"), *shapes, ""])
    space = "http://www.w3.org/2000/svg"
    return element("svg", inner, xmlns=space, width=width, height=height, font_family="sans-serif", font_size=11) + "\n"
