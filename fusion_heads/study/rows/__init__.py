"""The kinds of row that a study can have, one class to a file."""

from fusion_heads.study.rows.base import Row
from fusion_heads.study.rows.late import LateRow
from fusion_heads.study.rows.masks_alone import MasksAloneRow
from fusion_heads.study.rows.realigned import RealignedRow
from fusion_heads.study.rows.trained import TrainedRow

# The key that marks a row of each kind. A row with none of them is taken for a trained one.
KINDS: dict[str, type[Row]] = {
    "rule": LateRow,
    "realign": RealignedRow,
    "masks_of": MasksAloneRow,
    "config": TrainedRow,
}


def kind_of(keys: object) -> type[Row]:
    given = keys if isinstance(keys, dict) else {}
    return next((kind for key, kind in KINDS.items() if key in given), TrainedRow)
