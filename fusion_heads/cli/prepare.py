"""`prepare`: check a dataset and write its manifests."""

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from fusion_heads import shipped
from fusion_heads.errors import InputError
from fusion_heads.key_values import key_values


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("card", help="a shipped card's name, such as msrs, or a path to a card")
    parser.add_argument("source", type=Path, help="the dataset as distributed")
    parser.add_argument("--out", type=Path, help="folder for <split>.json; default: $FUSION_HEADS_DATA/<card>")
    parser.add_argument("--option", action="append", default=[], metavar="KEY=VALUE", help="any option of the card")
    parser.add_argument("--masks", type=Path, help="a folder of class masks; see docs/aerial.md")
    parser.add_argument("--tile", type=int, nargs="?", const=1024, metavar="SIZE", help="cut scenes into tiles of 1024")
    parser.add_argument("--overlap", type=int, help="of neighbouring tiles; default: 200 for every 1024 of SIZE")
    parser.add_argument("--no-holdout", action="store_true", help="keep every training frame for training")


def run(args: Namespace) -> None:
    from fusion_heads.data.manifest import Manifest, dataset_folder
    from fusion_heads.data.prepare.exports import load_card_for
    from fusion_heads.data.prepare.pipeline import prepare
    from fusion_heads.data.tiling import Tiling
    from fusion_heads.study.scaffold import write_scaffold

    tiling = None
    if args.tile is not None:
        overlap = args.tile * 200 // 1024 if args.overlap is None else args.overlap
        tiling = Tiling(args.tile, overlap)
    elif args.overlap is not None:
        raise InputError("--overlap needs --tile.")
    card = load_card_for(args.card, args.source, key_values("--option", args.option), tiling)
    if args.no_holdout:
        card.hold_out = False

    def scaffold(manifests: dict[str, Manifest]) -> None:
        if "train" not in manifests or card.path.resolve().parent == shipped.CARDS:
            return
        study = write_scaffold(card, manifests["train"])
        print(f"Configs for mim train: {study.parent / 'configs'}")
        if (study.parent / "val.json").is_file():
            print(f"To compare every strategy: fusion-heads bench {shlex.quote(str(study))} && fusion-heads report")
        elif card.hold_out:
            print("There are too few frames to hold any out, so training will not be scored. Add frames.")

    prepare(card, args.source, args.out or dataset_folder(card.name), masks=args.masks, then=scaffold)
