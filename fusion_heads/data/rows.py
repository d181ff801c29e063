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
    rows: list[list[float]] = []
    numbers = []
    titles = 0
    for number, line in enumerate(read_text(path).translate(_SEPARATORS).splitlines(), 1):
        fields = line.split()
        if not fields or fields[0].startswith("#"):
            continue
        if not rows and _is_title(fields, len(columns)):
            _check_column_order(f"{path}:{number}", fields, columns)
            titles += 1
            continue
        if len(fields) != len(columns):
            raise InputError(
                f"{path}:{number}: {len(fields)} values, expected {len(columns)} ({' '.join(columns)}) "
                "with a point as the decimal mark."
            )
        try:
            rows.append([float(field) for field in fields])
        except ValueError as error:
            raise InputError(f"{path}:{number}: expected numbers ({' '.join(columns)}); {error}.") from None
        numbers.append(number)
    if titles > 1 and not rows:
        raise InputError(f"{path}: holds text but no rows of numbers ({' '.join(columns)}).")
    values = np.array(rows, dtype=np.float64).reshape(-1, len(columns))
    if (broken := ~np.isfinite(values).all(axis=1)).any():
        raise InputError(f"{path}:{numbers[broken.argmax()]}: a value is NaN or infinite. Correct or remove the line.")
    return values, np.array(numbers, dtype=np.int64)


def _is_title(fields: list[str], width: int) -> bool:
    numeric = [_NUMBER.match(field) is not None for field in fields]
    return not numeric[0] and 2 * sum(numeric) < width


def _check_column_order(where: str, fields: list[str], columns: tuple[str, ...]) -> None:
    names = [field.lower() for field in fields]
    if len(names) == len(columns) and any(name in columns and name != columns[i] for i, name in enumerate(names)):
        raise InputError(f"{where}: the columns are {' '.join(fields)}. Put them in the order {' '.join(columns)}.")
