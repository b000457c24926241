"""Columns of numbers or texts, which a spreadsheet can open without running any of them."""

import csv
import math
import os
import re
from pathlib import Path
from typing import Any, TextIO

# Where a cell may start, whichever separator the spreadsheet expects, and what starts a formula there.
FORMULA = re.compile(r"(^|[,;\t\r\n])(?=[\s\"]*[-=+@])")


class Table(dict[str, Any]):
    """Columns of one length, by name. `pandas.DataFrame` takes it as it is."""

    def to_csv(self, file: str | os.PathLike[str] | TextIO) -> None:
        """A text that would be a formula gets a `'` in front. None and NaN leave their cell empty."""
        if isinstance(file, str | os.PathLike):
            # Without the byte order mark, Excel garbles accents.
            with Path(file).open("w", encoding="utf-8-sig", newline="") as opened:
                self.to_csv(opened)
        else:
            rows = [list(self), *zip(*self.values(), strict=True)]
            csv.writer(file).writerows(map(_cell, row) for row in rows)


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return FORMULA.sub(r"\1'", value)
    return "" if value is None or math.isnan(value) else str(value)
