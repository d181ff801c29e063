"""A DETR saved by Hugging Face's `transformers`, such as `hf://facebook/detr-resnet-50`, in MMDetection's names."""

import re

import torch
from torch import Tensor

# Applied in order, each to the result of the one before.
_RENAMES = (
    (r"^model\.", ""),
    (r"^backbone\.conv_encoder\.model\.", "backbone."),
    (r"^input_projection\.", "neck.convs.0.conv."),
    (r"^query_position_embeddings\.", "query_embedding."),
    (r"^decoder\.layernorm\.", "decoder.post_norm."),
    (r"\.self_attn_layer_norm\.", ".norms.0."),
    (r"\.encoder_attn_layer_norm\.", ".norms.1."),
    (r"^(encoder\..+)\.final_layer_norm\.", r"\1.norms.1."),
    (r"^(decoder\..+)\.final_layer_norm\.", r"\1.norms.2."),
    (r"\.self_attn\.", ".self_attn.attn."),
    (r"\.encoder_attn\.", ".cross_attn.attn."),
    (r"\.fc1\.", ".ffn.layers.0.0."),
    (r"\.fc2\.", ".ffn.layers.1."),
    (r"^class_labels_classifier\.", "bbox_head.fc_cls."),
    (r"^bbox_predictor\.layers\.0\.", "bbox_head.reg_ffn.layers.0.0."),
    (r"^bbox_predictor\.layers\.1\.", "bbox_head.reg_ffn.layers.1."),
    (r"^bbox_predictor\.layers\.2\.", "bbox_head.fc_reg."),
)


def is_hub_detr(state: dict[str, Tensor]) -> bool:
    return {"class_labels_classifier.weight", "model.input_projection.weight"} <= state.keys()


def in_mmdetection_names(state: dict[str, Tensor]) -> dict[str, Tensor]:
    """The state of MMDetection's `DETR`. It joins the projections of queries, keys and values."""
    renamed = {}
    for key, value in state.items():
        for pattern, replacement in _RENAMES:
            key = re.sub(pattern, replacement, key)
        renamed[key] = value
    for key in [key for key in renamed if ".q_proj." in key]:
        parts = [renamed.pop(key.replace(".q_proj.", f".{letter}_proj.")) for letter in "qkv"]
        renamed[key.replace(".q_proj.", ".in_proj_")] = torch.cat(parts)
    return renamed
