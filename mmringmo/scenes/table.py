"""A classifier's results as one CSV file."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mmringmo.files import atomic

TABLE = 'classes.csv'
COLUMNS = ('image', 'class', 'label', 'score', 'x', 'y', 'width', 'height', 'map_x', 'map_y')


def save_table(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    with atomic(path) as partial, partial.open('w', encoding='utf-8', newline='') as file:
        writer = csv.DictWriter(file, COLUMNS)
        writer.writeheader()
        writer.writerows({key: _as_text(value) for key, value in row.items()} for row in rows)


def _as_text(value: Any) -> Any:
    """A spreadsheet would take these names for formulas."""
    is_formula = isinstance(value, str) and value.startswith(('=', '+', '-', '@', '\t', '\r'))
    return f"'{value}" if is_formula else value
