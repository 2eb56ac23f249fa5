"""Rows as a data frame, as text and as TSV. Only the first needs pandas."""

import csv
import math
from collections.abc import Sequence
from types import ModuleType
from typing import IO, TYPE_CHECKING, Any, TypeAlias

import numpy as np

from etlens._names import printable

if TYPE_CHECKING:
    import pandas as pd

Row: TypeAlias = dict[str, Any]


def require_pandas() -> ModuleType:
    try:
        import pandas
    except ImportError as error:
        raise ImportError(
            "A data frame needs pandas: pip install pandas. `event_blocks`, `print_data_tabular` "
            "and `save_data_to_tsv` work without it."
        ) from error
    return pandas


def data_frame(rows: Sequence[Row], columns: Sequence[str] = ()) -> "pd.DataFrame":
    """A cell that a row lacks is NaN. One that is None stays so, and its column holds objects."""
    pandas = require_pandas()
    series = {}
    for name in columns or _columns_of(rows):
        cells = [row.get(name, math.nan) for row in rows]
        column = pandas.Series(np.fromiter(cells, object, len(cells)), dtype=object)
        series[name] = column if any(cell is None for cell in cells) else column.infer_objects()
    return pandas.DataFrame(series)


def write_tsv(rows: Sequence[Row], file: IO[str]) -> None:
    lines = (map(_spreadsheet_cell, line) for line in _numbered(rows))
    csv.writer(file, delimiter="\t", lineterminator="\n").writerows(lines)


def table_text(rows: Sequence[Row]) -> str:
    columns = []
    for title, *cells in zip(*_numbered(rows), strict=True):
        is_numeric = any(type(cell) in (int, float) for cell in cells)
        texts = [_cell_text(cell) for cell in (title, *cells)]
        width = max(map(len, texts))
        texts.insert(1, "-" * width)
        columns.append([text.rjust(width) if is_numeric else text.ljust(width) for text in texts])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def _columns_of(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def _numbered(rows: Sequence[Row]) -> list[list[Any]]:
    columns = _columns_of(rows)
    return [["", *columns], *([index, *map(row.get, columns)] for index, row in enumerate(rows))]


def _spreadsheet_cell(cell: object) -> object:
    """An apostrophe keeps a name from being taken for a formula."""
    if cell is None or isinstance(cell, int | float | np.number):
        return cell
    text = _cell_text(cell)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _cell_text(cell: object) -> str:
    text = "" if cell is None else f"{cell:g}" if isinstance(cell, float) else str(cell)
    return printable(text)
