"""benchmark/detr_parity.py compares the real weights with `transformers`. These tests need neither."""

import json

import pytest
import torch
from detectors import build, config
from safetensors.torch import save_file

from fusion_heads.errors import InputError
from fusion_heads.models.engine.checkpoints import load_weights

NAMES = {"0": "N/A", "1": "car", "2": "person", "3": "dog", "4": "bicycle"}
SMALL = dict(model__backbone__depth=18, model__backbone__base_channels=8, model__backbone__init_cfg=None)
SMALL |= dict(model__neck__in_channels=[64], model__encoder__num_layers=1, model__decoder__num_layers=1)


@pytest.fixture
def hub_state(tmp_path):
    """A DETR of one layer each, under the names that `transformers` gives it."""
    shapes = {"model.input_projection": (256, 64, 1, 1), "model.decoder.layernorm": (256,)}
    shapes |= {"class_labels_classifier": (6, 256)}
    shapes |= {f"bbox_predictor.layers.{index}": (rows, 256) for index, rows in enumerate((256, 256, 4))}
    for part, attentions in (("encoder", ["self_attn"]), ("decoder", ["self_attn", "encoder_attn"])):
        layer = f"model.{part}.layers.0"
        shapes |= {f"{layer}.fc1": (2048, 256), f"{layer}.fc2": (256, 2048), f"{layer}.final_layer_norm": (256,)}
        for attention in attentions:
            shapes |= {f"{layer}.{attention}.{name}_proj": (256, 256) for name in ("q", "k", "v", "out")}
            shapes[f"{layer}.{attention}_layer_norm"] = (256,)
    state = {f"{key}.weight": torch.rand(shape) + 5 for key, shape in shapes.items()}
    state |= {f"{key}.bias": torch.rand(shape[0]) + 5 for key, shape in shapes.items()}
    state["model.query_position_embeddings.weight"] = torch.rand(100, 256) + 5
    for key, value in build(config("msrs/rgb_detr_r50", **SMALL)).backbone.streams["rgb"].state_dict().items():
        state[f"model.backbone.conv_encoder.model.{key}"] = value.contiguous() + 5
    save_file(state, tmp_path / "model.safetensors")
    return state


def test_a_hub_detr_fills_every_weight_with_its_classes_by_name(hub_state, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"id2label": NAMES}))
    model = build(config("msrs/middle_detr_r50", **SMALL))
    load_weights(model, str(tmp_path / "model.safetensors"), fine_tune=True)
    assert [key for key, weight in model.named_parameters() if weight.min() < 4] == []
    assert model.bbox_head.fc_cls.weight.equal(hub_state["class_labels_classifier.weight"][[2, 4, 1, 5]])
    projections = [hub_state[f"model.decoder.layers.0.encoder_attn.{name}_proj.weight"] for name in "qkv"]
    assert model.decoder.layers[0].cross_attn.attn.in_proj_weight.equal(torch.cat(projections))
    assert model.decoder.layers[0].norms[2].bias.equal(hub_state["model.decoder.layers.0.final_layer_norm.bias"])


def test_a_hub_detr_without_its_class_names_is_refused(hub_state, tmp_path):
    with pytest.raises(InputError, match=r"needs the model's config\.json"):
        load_weights(build(config("msrs/rgb_detr_r50", **SMALL)), str(tmp_path / "model.safetensors"), fine_tune=True)
