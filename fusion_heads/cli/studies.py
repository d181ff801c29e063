"""`demo`, `configs`, `prepare`, `bench` and `report`."""

import shlex
from argparse import Namespace
from dataclasses import replace

from fusion_heads import shipped
from fusion_heads.cli.options import key_values
from fusion_heads.errors import InputError
from fusion_heads.study.places import own_records, reports


def run_demo(args: Namespace) -> None:
    from fusion_heads.study.demo import demo

    demo(args.out)


def run_configs(args: Namespace) -> None:
    shipped.copy_configs(args.out)
    print(f"Configs for mim train: {args.out}")


def run_prepare(args: Namespace) -> None:
    from fusion_heads.data.manifest import dataset_folder
    from fusion_heads.data.prepare.card import load_card
    from fusion_heads.data.prepare.pipeline import prepare
    from fusion_heads.data.prepare.tiles import Cut
    from fusion_heads.study.scaffold import write_scaffold

    card = load_card(args.card, key_values("--option", args.option))
    if args.tile is not None:
        card = replace(card, cut=Cut(args.tile, args.tile * 200 // 1024 if args.overlap is None else args.overlap))
    elif args.overlap is not None:
        raise InputError("--overlap needs --tile.")
    manifests = prepare(card, args.source, args.out or dataset_folder(card.name), masks=args.masks)
    if "train" in manifests and card.path.resolve().parent != shipped.CARDS:
        study = write_scaffold(card, manifests["train"])
        print(f"Configs for mim train: {study.parent / 'configs'}")
        if (study.parent / "val.json").is_file():
            print(f"To compare every strategy: fusion-heads bench {shlex.quote(str(study))} && fusion-heads report")
        else:
            print("Too few frames to hold any out. Add frames or a val split before you train.")


def run_bench(args: Namespace) -> None:
    from fusion_heads.study.definition import load_study

    study = load_study(args.study)  # before torch is imported, so that a mistake in it is reported at once
    from fusion_heads.study.bench import bench

    records = args.records or own_records()
    print(f"Records: {records}")
    bench(study, records, args.work_dir, args.seeds, args.test, args.jobs, args.latency)


def run_report(args: Namespace) -> None:
    from fusion_heads.study.report import check_report, write_report

    for records, out in reports(args.records, args.out):
        (check_report if args.check else write_report)(records, out)
        print(f"{out} is up to date.")
