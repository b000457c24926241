"""Columns of numbers or texts, which a spreadsheet can open without running any of them."""

import codecs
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
        """A text that would be a formula gets a `'` in front. None and NaN leave their cell empty.

        A path may replace only an earlier table with the same first column. An open file is written whatever it held.
        """
        if isinstance(file, str | os.PathLike):
            if not self._may_replace(Path(file)):
                raise FileExistsError(f"{file} exists, and is not such a table; choose another name, or delete it")
            # Without the byte order mark, Excel garbles accents.
            with Path(file).open("w", encoding="utf-8-sig", newline="") as opened:
                self.to_csv(opened)
        else:
            rows = [list(self), *zip(*self.values(), strict=True)]
            csv.writer(file).writerows(map(_cell, row) for row in rows)

    def _may_replace(self, path: Path) -> bool:
        if not path.is_file():
            return True
        with path.open("rb") as opened:
            header = opened.readline(1 << 20)
        is_ours = header.startswith(codecs.BOM_UTF8) and header.endswith(b"\r\n") and header.count(b"\r") == 1
        names = next(csv.reader([header.decode("utf-8-sig", "replace")])) if is_ours else []
        return not header or (is_ours and names[:1] == [_cell(name) for name in self][:1])


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return FORMULA.sub(r"\1'", value)
    return "" if value is None or math.isnan(value) else str(value)
