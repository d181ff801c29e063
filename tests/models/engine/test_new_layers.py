import copy

import pytest
import torch
from detectors import CONFIGS, config, runner

from fusion_heads.recipes import Recipe, training_settings

STEM = "backbone.streams.rgb+thermal.conv1.weight"
GATE = "backbone.merges.0.gate.0.weight"
PRETRAINED = "backbone.streams.rgb+thermal.layer1.0.conv1.weight"


def optimised(folder, optimizer="SGD", custom_keys=None, **options):
    options = {
        "model__streams": [["rgb", "thermal"], ["thermal"]],
        "model__merge": dict(type="GateMerge"),
        "model__new_layer_rate": "full",
        "optim_wrapper__optimizer": dict(type=optimizer, lr=0.01, weight_decay=0),
        "optim_wrapper__paramwise_cfg": dict(_delete_=True, custom_keys=custom_keys or {"backbone": dict(lr_mult=0.1)}),
    } | options
    run = runner("demo/middle_tiny", folder, **options)
    return run.detector, run.build_optim_wrapper(run.cfg.optim_wrapper)


def steps(model, wrapper):
    """How far each weight moves for a gradient of one, which is its learning rate."""
    before = copy.deepcopy(model.state_dict())
    for weight in model.parameters():
        weight.grad = torch.ones_like(weight)
    wrapper.step()
    moved = {key: before[key] - weight for key, weight in model.state_dict().items()}
    parts = {
        "rgb filters": moved[STEM][:, :3],
        "thermal filters": moved[STEM][:, 3:],
        "thermal stem": moved["backbone.streams.thermal.conv1.weight"],
        "gate": moved[GATE],
        "pretrained": moved[PRETRAINED],
    }
    return {name: round(float(step.mean()), 5) for name, step in parts.items()}


FULL = {"rgb filters": 0.001, "thermal filters": 0.01, "thermal stem": 0.01, "gate": 0.01, "pretrained": 0.001}


@pytest.mark.parametrize("optimizer", ["SGD", "AdamW"])
def test_new_layers_learn_at_the_full_rate_and_pretrained_ones_at_the_backbones(tmp_path, optimizer):
    assert steps(*optimised(tmp_path, optimizer)) == FULL


def test_a_key_that_names_a_new_layer_still_holds(tmp_path):
    keys = {"backbone": dict(lr_mult=0.1), "backbone.merges": dict(lr_mult=3)}
    assert steps(*optimised(tmp_path, custom_keys=keys)) == FULL | {"gate": 0.03}


@pytest.mark.parametrize(("began", "expected"), [("backbone", dict.fromkeys(FULL, 0.001)), ("full", FULL)])
def test_a_resumed_run_keeps_the_rates_that_it_began_with(tmp_path, began, expected):
    model, earlier = optimised(tmp_path, model__new_layer_rate=began)
    assert steps(model, earlier) == expected
    model, resumed = optimised(tmp_path)
    resumed.load_state_dict(earlier.state_dict())
    assert steps(model, resumed) == expected


def test_only_the_published_recipes_hold_new_layers_back():
    recipes = {path.stem: config(f"_base_/recipes/{path.stem}") for path in (CONFIGS / "_base_/recipes").glob("*.py")}
    recipes |= {size: config(f"_base_/{size}") for size in ("r18", "r50")}
    held_back = {name for name, cfg in recipes.items() if cfg.model.get("new_layer_rate") != "full"}
    assert held_back == {"msrs_r18", "msrs_retina_r18", "isaid1500_r18", "demo_tiny"}


def test_the_rate_of_new_layers_is_part_of_a_recipe():
    configs = config("msrs/early_r18"), config("msrs/early_r18", model__new_layer_rate="full")
    assert len({Recipe.of(training_settings(cfg, ["rgb", "thermal"])).key for cfg in configs}) == 2
