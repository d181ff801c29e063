"""Text files that hold a row of numbers on each line."""

import re
from pathlib import Path

import numpy as np

from fusion_heads.errors import InputError
from fusion_heads.files import read_text

_SEPARATORS = str.maketrans(',;"', "   ")
_NUMBER = re.compile(r"[-+]?(\.?\d|nan\b|inf\b)", re.IGNORECASE)
_FILLER = re.compile(r"\(.*\)|\[.*\]|b?box|^\W*bb|pixels?|[\W_]")
# What the words of a header can mean, less the filler. Other words say nothing either way.
_HEADER_WORDS = {
    "frame": "frame frameid frameno framenumber image imageid img",
    "class": "class classid cls label category categoryid",
    "x": "x x0 x1 xmin minx left xleft xtl topleftx",
    "y": "y y0 y1 ymin miny top ytop ytl toplefty",
    "cx": "x cx xc xcenter xcentre centerx centrex xmid midx",
    "cy": "y cy yc ycenter ycentre centery centrey ymid midy",
    "w": "w width",
    "h": "h height",
    "corner": "x2 y2 xmax ymax maxx maxy right bottom xright ybottom xbr ybr",
    "score": "score scores conf confidence prob probability",
}


def read_rows(path: Path, columns: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Finite values [N, len(columns)] and the line number [N] of each row.

    Spaces, tabs, commas and semicolons separate. Empty rows, `#` comments and titles above the first row are
    skipped; a line is a title if it does not start with a number and fewer than half of the columns are numbers.
    """
    text = read_text(path)
    lines = text.translate(_SEPARATORS).split("\n")
    filled = np.flatnonzero([line.lstrip()[:1] not in ("", "#") for line in lines])
    titles = 0
    while titles < len(filled) and _is_title(lines[filled[titles]].split(), len(columns)):
        titles += 1
    rows = filled[titles:]
    above = rows[0] if len(rows) else len(lines)
    for number, line in enumerate(text.split("\n", above)[:above], 1):  # NumPy writes its header as a comment
        _check_header(f"{path}:{number}", line, columns)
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


def _check_header(where: str, line: str, columns: tuple[str, ...]) -> None:
    """Columns are read by place, so a header that gives any of them another meaning is refused."""
    for fields in (re.split(r"[,;\t]", line.strip().strip(",;")), re.findall(r'[^\s,;"#]+', line)):
        if len(fields) != len(columns):
            continue
        for field, column in zip(fields, columns, strict=True):
            word = _FILLER.sub("", field.casefold())
            meanings = [meaning for meaning, words in _HEADER_WORDS.items() if word in words.split()]
            if meanings and column not in meanings:
                given = " ".join(field.strip('# "') for field in fields)
                raise InputError(f"{where}: the columns are {given[:120]}. They must be {' '.join(columns)}.")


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


def check_layout(path: Path, layout: re.Pattern[bytes]) -> None:
    """Refuse to replace a file that does not start as ours do. This is for formats that have no room for a mark."""
    if not path.exists():
        return
    with path.open("rb") as file:
        start = file.read(4096)
    if start.strip() and not layout.match(start):
        raise InputError(f"{path}: was not written by this command, and would be lost. Move it, or give another --out.")
