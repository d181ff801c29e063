"""Text files that hold a row of numbers on each line."""

import re
from pathlib import Path

import numpy as np

from fusion_heads.errors import InputError
from fusion_heads.files import read_text

_SEPARATORS = str.maketrans(',;"', "   ")
_NUMBER = re.compile(r"[-+]?(\.?\d|nan\b|inf\b)", re.IGNORECASE)


def read_rows(path: Path, columns: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Finite values [N, len(columns)] and the line number [N] of each row.

    Spaces, tabs, commas and semicolons separate. Empty rows, `#` comments and titles above the first row are
    skipped; a line is a title if it does not start with a number and fewer than half of the columns are numbers.
    """
    lines = read_text(path).translate(_SEPARATORS).split("\n")
    filled = np.flatnonzero([line.lstrip()[:1] not in ("", "#") for line in lines])
    titles = 0
    while titles < len(filled) and _is_title(fields := lines[filled[titles]].split(), len(columns)):
        _check_column_order(f"{path}:{filled[titles] + 1}", fields, columns)
        titles += 1
    rows = filled[titles:]
    if not len(rows):
        if titles and len(lines[filled[-1]].split()) != len(columns):  # only a header may stand alone
            raise InputError(f"{path}: holds text but no rows of numbers ({' '.join(columns)}).")
        return np.empty((0, len(columns))), rows

    values = _parse(lines[rows[0] :], len(columns))
    if values is None:
        # Halving finds the first bad line for the cost of one more pass.
        while len(rows) > 1:
            first, second = np.array_split(rows, 2)
            rows = first if _parse(lines[first[0] : first[-1] + 1], len(columns)) is None else second
        raise InputError(
            f"{path}:{rows[0] + 1}: expected {len(columns)} finite numbers ({' '.join(columns)}), with a point as "
            f"the decimal mark, but found {' '.join(lines[rows[0]].split())[:80]!r}. Correct or remove the line."
        )
    return values, rows + 1


def _parse(lines: list[str], width: int) -> np.ndarray | None:
    try:
        values = np.loadtxt(lines, ndmin=2)
    except ValueError:
        return None
    return values if values.shape[1] == width and np.isfinite(values).all() else None


def _is_title(fields: list[str], width: int) -> bool:
    numeric = [_NUMBER.match(field) is not None for field in fields]
    return not numeric[0] and 2 * sum(numeric) < width


def _check_column_order(where: str, fields: list[str], columns: tuple[str, ...]) -> None:
    """Refuse a header that puts our columns in another order, or that gives corners where sizes are expected."""
    names = [field.lower() for field in fields]
    moved = any(name in columns and name != column for name, column in zip(names, columns, strict=False))
    if len(names) == len(columns) and (moved or {"x2", "xmax"} & set(names)):
        raise InputError(f"{where}: the columns are {' '.join(fields)}. They must be {' '.join(columns)}.")


def named_rows(path: Path) -> list[tuple[str, list[str]]]:
    """The place and the fields of each row that mixes words and numbers, read as `read_rows` reads numbers.

    `%` starts a comment too. Up to three titles may stand above the first row.
    """
    rows: list[tuple[str, list[str]]] = []
    titles = 0
    for number, line in enumerate(read_text(path).translate(_SEPARATORS).split("\n"), 1):
        if not (fields := line.split()) or fields[0][0] in "#%":
            continue
        if not rows and titles < 3 and _is_title(fields, 4):
            titles += 1
        else:
            rows.append((f"{path}:{number}", fields))
    return rows
