"""`download`: get other people's detections and labels for `rank`."""

import textwrap
from argparse import ArgumentParser, Namespace
from pathlib import Path

from fusion_heads.data import data_folder
from fusion_heads.errors import InputError
from fusion_heads.late.panel.download import GITHUB, download, downloads


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", help=f"all, or one of {', '.join(downloads())}; its start is enough")
    parser.add_argument("--out", type=Path, help="the data folder; default: $FUSION_HEADS_DATA, or data")
    parser.add_argument("--server", default=GITHUB, help="serves OWNER/REPOSITORY/COMMIT/PATH; default: %(default)s")


def run(args: Namespace) -> None:
    known = downloads()
    chosen = [one for name, one in known.items() if args.name == "all" or name.startswith(args.name)]
    if len(chosen) != 1 and args.name != "all":
        raise InputError(f"Unknown download {args.name!r}. Use all, or one of {', '.join(known)}.")
    data = args.out or data_folder()
    for one in chosen:
        print(textwrap.fill(f"{one.name}: {one.terms}", 100, subsequent_indent="  "), flush=True)
        download(one, data, args.server)
    print(f"Every hash is right. Next: fusion-heads rank{' --data with that folder' if args.out else ''}.")
