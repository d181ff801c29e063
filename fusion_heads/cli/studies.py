"""`demo`, `prepare`, `bench` and `report`."""

from argparse import Namespace


def run_demo(args: Namespace) -> None:
    from fusion_heads.study.demo import demo

    demo(args.out)


def run_prepare(args: Namespace) -> None:
    from fusion_heads.data.card import load_card
    from fusion_heads.data.manifest import dataset_folder
    from fusion_heads.data.prepare import prepare

    card = load_card(args.card)
    prepare(card, args.source, args.out or dataset_folder(card.name))


def run_bench(args: Namespace) -> None:
    from fusion_heads.study.definition import load_study

    study = load_study(args.study)  # before torch is imported, so that a mistake in it is reported at once
    from fusion_heads.study.bench import bench

    bench(study, args.records, args.work_dir, args.seeds, args.test)


def run_report(args: Namespace) -> None:
    from fusion_heads.study.report import check_report, write_report

    (check_report if args.check else write_report)(args.records, args.out)
    print(f"{args.out} is up to date.")
