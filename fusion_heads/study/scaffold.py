"""Configs and studies of every strategy for a dataset that has only a card."""

from pathlib import Path
from typing import Any

import yaml

from fusion_heads import shipped
from fusion_heads.data.manifest import Manifest
from fusion_heads.data.prepare.card import Card
from fusion_heads.files import write_text

STUDIES = {"r18": "study.yaml", "r50": "study_r50.yaml"}
RULES = ("pool", "nms", "average", "bayes", "wbf", "consensus")
_SIZES = {"r18": "ResNet-18, small size", "r50": "ResNet-50, paper size"}


def write_scaffold(card: Card, train: Manifest) -> Path:
    """Write `configs/` and the studies beside the manifest, and return the small study.

    What follows from the data is written anew. What a user may have edited is written only if it is missing.
    """
    out = train.path.parent.resolve()
    strategies = {name: [[name]] for name, modality in card.modalities.items() if modality.alone}
    if len(card.modalities) > 1:
        taken = "-fusion" if {"early", "middle"} & card.modalities.keys() else ""
        strategies |= {f"early{taken}": [list(card.modalities)], f"middle{taken}": [[name] for name in card.modalities]}
    singles = [name for name in strategies if name in card.modalities]
    sources = singles if len(singles) > 1 else list(strategies)

    for size, study_file in STUDIES.items():
        write_text(out / "configs" / "_base_" / f"{size}.py", _base(card, train, size, out))
        models: dict[str, dict[str, Any]] = {name: {"streams": streams} for name, streams in strategies.items()}
        rows: dict[str, Any] = {name: {"config": f"configs/{name}_{size}.py"} for name in models}
        if len(sources) > 1:
            models["late_nms"] = {
                "type": "LateFusion",
                "members": {name: models[name] for name in sources},
                "rule": "nms",
            }
            rows |= {f"late-{rule}": {"rule": rule, "sources": list(sources)} for rule in RULES}
        files = {
            f"configs/{name}_{size}.py": f'_base_ = "_base_/{size}.py"\n\nmodel = {_literal(model)}\n'
            for name, model in models.items()
        }
        study = {"name": card.name + ("" if size == "r18" else f"-{size}"), "title": f"{card.name}: {_SIZES[size]}"}
        files[study_file] = yaml.safe_dump(study | {"rows": rows}, sort_keys=False, default_flow_style=None)
        for name, text in files.items():
            if not (out / name).exists():
                write_text(out / name, text)
    return out / STUDIES["r18"]


def _base(card: Card, train: Manifest, size: str, out: Path) -> str:
    sensors = {}
    for name in card.modalities:
        modality = train.modalities[name]
        colour = modality["channels"] == 3
        measured = {
            key: values[:: -1 if colour else 1] for key, values in train.coco["info"]["statistics"][name].items()
        }
        sensors[name] = measured | {"bgr_to_rgb": colour, "dtype": modality["dtype"]}
    base = shipped.ROOT / "mm_configs" / "_base_" / f"{size}.py"
    dataset = {"dataset": {"name": card.name, "data_root": str(out)}}
    return (
        "# fusion-heads prepare writes this file again each time. Make your changes in the configs that inherit it.\n"
        f"_base_ = {_literal(str(base))}\n\n"
        f"model = {_literal({'classes': train.classes, 'sensors': sensors})}\n"
        f"train_dataloader = val_dataloader = test_dataloader = {_literal(dataset)}\n"
        f"val_evaluator = test_evaluator = {_literal({'metric': card.metric})}\n"
    )


def _literal(value: Any) -> str:
    """Python source for plain data. MMEngine expands `{{ ... }}` even inside strings, so their braces are escaped."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_literal(key)}: {_literal(entry)}" for key, entry in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    return ascii(value).replace("{", r"\x7b")
