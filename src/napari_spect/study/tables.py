"""Tables as CSV files."""

import os
from typing import Any

import pandas as pd

from napari_spect.support.saving import save


def save_table(table: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Save a table as CSV, in which a spreadsheet takes no name for a formula."""
    text = table.map(_inert).rename(columns=_inert).to_csv(index=False)
    save(path, text.encode("utf-8-sig"))  # the mark tells Excel that it is UTF-8


def _inert(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@"))
    return f"'{cell}" if is_formula else cell
