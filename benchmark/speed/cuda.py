"""Everything that needs a GPU: the CUDA tests, the paper-size smoke run, and timings, written as a record."""

import subprocess
import sys

import torch
from detectors import compare

from fusion_heads import shipped
from fusion_heads.study.records import write_tables

CASES = {"train": ["r50-paper-amp", "r18", "r50", "r50-fp32", "middle", "18-channel"], "inference": ["r18", "r50"]}


def main() -> None:
    if not torch.cuda.is_available():
        raise SystemExit("This needs a CUDA device that torch can use.")
    for command in (["-m", "pytest", "-q", "-k", "cuda"], ["benchmark/smoke.py"]):
        subprocess.run([sys.executable, *command], cwd=shipped.ROOT, check=True)
    rows = []
    for task, names in CASES.items():
        for name in names:
            case = compare(task, name, repeats=20)
            times = [1e3 * case["ours_s"], 1e3 * case["peer_s"], case["peer_s"] / case["ours_s"]]
            rows.append([task, name, case["precision"], *times, case["ours_mb"], case["peer_mb"]])
            print(*rows[-1], sep="  ", flush=True)
    columns = ["task", "case", "precision (ours/stock)", "ours (ms)", "stock (ms)", "ratio", "ours (MB)", "stock (MB)"]
    about = f"{torch.cuda.get_device_name()}, torch {torch.__version__}; the CUDA tests passed."
    about += " Weights are random, and the input is generated."
    table = {"about": about, "columns": columns, "rows": rows}
    write_tables(shipped.ROOT / "benchmark/records/cuda.json", "Speed on CUDA", True, [table], {})


if __name__ == "__main__":
    main()
