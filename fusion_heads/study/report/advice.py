"""What a study's results advise: which row to use, what ties with it, and how many more frames would settle it."""

import math
from dataclasses import dataclass

from fusion_heads.study.report.gains import Gain
from fusion_heads.study.report.results import StudyResults

_HOPELESS = 50  # times the frames at hand


@dataclass(frozen=True)
class Advice:
    best: str  # on validation
    seeds: int | None  # of the rows that the best was sought among, if some rows have fewer
    use: str  # the best row if it has beaten the baseline, and otherwise the baseline
    gain: Gain | None  # of the best row over the baseline
    better: list[str]
    tied: list[str]
    smallest_tied: str | None  # a tied row that also beats the baseline, with clearly fewer parameters
    rival: str | None  # the row whose tie with the best one matters most
    frames: int | None
    more_frames: int | None  # that would tell the two apart; None if no realistic number would


def advice(study: StudyResults) -> Advice | None:
    """The best is sought among the rows with the most seeds, because one seed can be lucky."""
    most_seeds = max(map(len, study.rows.values()))
    best = study.best([row for row in study.methods if len(study.rows[row]) == most_seeds])
    if best is None or len(study.methods) < 2:
        return None
    against_best = {row: gain for row in study.methods if row != best and (gain := study.gain(row, best))}
    tied = [row for row, gain in against_best.items() if gain.verdict == "tie"]
    rival = study.baseline if study.baseline in tied else study.best(tied)
    frames = study.first(best).scores[study.split].images
    return Advice(
        best=best,
        seeds=most_seeds if any(len(seeds) < most_seeds for seeds in study.rows.values()) else None,
        use=best if _beats_baseline(study, best) else study.baseline,
        gain=None if best == study.baseline else study.gain(best),
        better=[row for row, gain in against_best.items() if gain.verdict == "win"],
        tied=tied,
        smallest_tied=_smallest(study, [row for row in tied if _beats_baseline(study, row)], best),
        rival=rival,
        frames=frames,
        more_frames=more_frames(against_best[rival], frames) if rival and frames else None,
    )


def more_frames(gap: Gain, frames: int) -> int | None:
    """An interval narrows with the root of the number of frames. At this many more, it would no longer hold 0."""
    if not gap.margin or gap.margin**2 > _HOPELESS * gap.value**2:
        return None
    more = max(1.0, frames * ((gap.margin / gap.value) ** 2 - 1))
    unit = 10 ** math.floor(math.log10(more))
    return unit * math.ceil(more / unit)


def _beats_baseline(study: StudyResults, row: str) -> bool:
    gain = study.gain(row)
    return gain is not None and gain.verdict == "win"


def _smallest(study: StudyResults, rows: list[str], than: str) -> str | None:
    sizes = {row: study.first(row).cost.parameters for row in rows}
    smallest = min(sizes, key=lambda row: sizes[row], default=None)
    return smallest if smallest and sizes[smallest] < 0.8 * study.first(than).cost.parameters else None
