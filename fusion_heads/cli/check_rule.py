"""`check-rule`: check that a rule keeps the contract."""

from argparse import ArgumentParser, Namespace

from fusion_heads.cli.arguments.rules import add_rule_options, rule_options
from fusion_heads.errors import InputError
from fusion_heads.late import check_rule
from fusion_heads.late.plugins import load_plugins


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("rule")
    add_rule_options(parser)


def run(args: Namespace) -> None:
    load_plugins(args.plugin)
    outcomes = check_rule(args.rule, **rule_options(args))
    for promise, fault in outcomes.items():
        print(f"FAILED  {promise}: {fault}" if fault else f"ok      {promise}")
    if any(outcomes.values()):
        raise InputError(f"Rule {args.rule!r} breaks its contract.")
