"""`fusion-heads prepare kaist` on a generated tree of KAIST's full size, beside one of a tenth of it.

Every frame is listed and labelled. Images are hard links to a few, so the tree is small and stays in the page cache.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from timing import show, whole_command

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from trees import write_kaist

VIDEOS = 96


def write_tree(root: Path, frames: int) -> None:
    seeds, videos = root / "seeds", [f"set{number // 8:02d}/V{number % 8:03d}" for number in range(VIDEOS)]
    write_kaist(seeds, frames=VIDEOS // 6)
    lists = {"train-all-02": "", "test-all-20": ""}
    for number, (video, seed) in enumerate(zip(videos, sorted(seeds.glob("images/*/*/lwir/*")), strict=False)):
        origin = f"{seed.parts[-4]}/{seed.parts[-3]}"
        names = [f"I{frame:05d}" for frame in range((frames + number) // VIDEOS)]
        for folder, suffix in (
            ("images/{}/visible", ".jpg"),
            ("images/{}/lwir", ".jpg"),
            ("annotations-xml-new/{}", ".xml"),
        ):
            (root / folder.format(video)).mkdir(parents=True)
            for name in names:
                os.link(
                    seeds / folder.format(origin) / (seed.stem + suffix), root / folder.format(video) / (name + suffix)
                )
        lists["train-all-02" if video < "set06" else "test-all-20"] += "".join(f"{video}/{name}\n" for name in names)
    (root / "imageSets").mkdir()
    for name, text in lists.items():
        (root / "imageSets" / f"{name}.txt").write_text(text)


def measure(frames: int) -> tuple[float, int]:
    """Seconds and peak megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        write_tree(Path(folder), frames)
        return whole_command(["fusion-heads", "prepare", "kaist", ".", "--out", "out"], Path(folder))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=95_000)
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    (whole, megabytes), (tenth, _) = measure(args.frames), measure(args.frames // 10)
    show(
        [{"case": f"{args.frames} pairs", "ours_s": whole, "peer": "a tenth", "peer_s": tenth, "ours_mb": megabytes}],
        args.json,
    )
