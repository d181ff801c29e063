"""A checkpoint knows its inputs."""

import shutil

import cv2
import numpy as np
import pytest
import torch
from detectors import config, runner
from tables import assert_same_rows, rows_of

from fusion_heads.data.io.detections import read_detections
from fusion_heads.data.prepare.card import load_card
from fusion_heads.data.prepare.pipeline import prepare
from fusion_heads.data.tiling import Tiling
from fusion_heads.errors import InputError
from fusion_heads.models.engine.inputs import Inputs, checkpoint_inputs, config_inputs, reconciled
from fusion_heads.models.predictor import Predictor

pytestmark = pytest.mark.usefixtures("data_root")
THERMAL = "demo/thermal_tiny"
WARMER = dict(model__sensors__thermal=dict(mean=[125], std=[70]))


@pytest.fixture(scope="module")
def checkpoints(prepared, tmp_path_factory):
    """Thermal as it is now and as release 0.2 saved it, RGB, and early fusion with other statistics."""
    folder = tmp_path_factory.mktemp("checkpoints")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FUSION_HEADS_DATA", str(prepared))
        for name, options in (("thermal", {}), ("rgb", {}), ("early", WARMER)):
            runner(f"demo/{name}_tiny", folder / name, **options).train()
    paths = {name: folder / name / "epoch_1.pth" for name in ("thermal", "rgb", "early")}
    saved = torch.load(paths["thermal"], weights_only=True)
    del saved["meta"]["fusion_heads_inputs"], saved["meta"]["fusion_heads_recipe"]
    torch.save(saved, folder / "old.pth")
    return {name: str(path) for name, path in (paths | {"0.2": folder / "old.pth"}).items()}


def detections_of(checkpoint, folder, name=THERMAL, **options):
    out = folder / "detections.json"
    runner(name, folder, load_from=checkpoint, test_evaluator__out=str(out), **options).test()
    return read_detections(out)


@pytest.mark.parametrize("release", ["thermal", "0.2"])
def test_testing_and_predicting_keep_the_checkpoints_statistics(checkpoints, release, scenes, tmp_path):
    path = checkpoints[release]
    assert_same_rows(detections_of(path, tmp_path, **WARMER), rows_of(detections_of(path, tmp_path)), 1e-9)
    warmer, same = (Predictor(config(THERMAL, **own), path)(thermal=scenes / "test/ir") for own in (WARMER, {}))
    np.testing.assert_array_equal(warmer.scores, same.scores)


def test_allow_changed_lets_the_config_overrule_the_statistics(checkpoints):
    predictor = Predictor(config(THERMAL, **WARMER, allow_changed=["statistics"]), checkpoints["thermal"])
    assert predictor.model.data_preprocessor.sensor_mean.item() == 125


@pytest.mark.parametrize("release", ["thermal", "0.2"])
def test_a_resumed_run_keeps_its_statistics_and_hands_them_on(checkpoints, release, tmp_path):
    shutil.copy(checkpoints[release], tmp_path / "epoch_1.pth")
    model = runner(THERMAL, tmp_path, resume=True, train_cfg__max_epochs=2, **WARMER).train()
    assert model.data_preprocessor.sensor_mean.item() == 70
    saved = torch.load(tmp_path / "epoch_2.pth", weights_only=True)
    assert checkpoint_inputs("", saved).statistics["thermal"].mean == [70]


def test_fine_tuning_takes_the_configs_statistics(checkpoints, tmp_path):
    model = runner(THERMAL, tmp_path, load_from=checkpoints["thermal"], **WARMER).train()
    assert model.data_preprocessor.sensor_mean.item() == 125


def test_each_member_of_a_late_model_brings_its_statistics(checkpoints):
    cfg = config("demo/late_tiny", **WARMER, model__sensors__rgb__mean=[1, 2, 3])
    predictor = Predictor(cfg, f"{checkpoints['rgb']},{checkpoints['0.2']}")
    assert predictor.model.data_preprocessor.sensor_mean.flatten().tolist() == [60, 60, 60, 70]


def test_members_that_normalise_one_modality_differently_are_refused(checkpoints):
    cfg = config("demo/late_tiny", model__members__rgb__streams=[["rgb", "thermal"]])
    with pytest.raises(InputError, match="different statistics for thermal"):
        Predictor(cfg, f"{checkpoints['early']},{checkpoints['thermal']}")


@pytest.mark.parametrize("release", ["thermal", "0.2"])
def test_other_classes_are_refused(checkpoints, release):
    with pytest.raises(InputError, match=r"was trained on \['diamond'"):
        Predictor(config(THERMAL, model__classes=["block", "triangle", "diamond"]), checkpoints[release])


@pytest.mark.parametrize("release", ["thermal", "0.2"])
def test_another_scale_is_refused_unless_it_is_allowed(checkpoints, release, tmp_path):
    pipeline = config(THERMAL).test_dataloader.dataset.pipeline
    pipeline.insert(1, dict(type="Registered", transforms=[dict(type="Resize", scale=(64, 64), keep_ratio=True)]))
    smaller = dict(test_dataloader__dataset__pipeline=pipeline)
    with pytest.raises(InputError, match=r"test-time resizing none, but this run has .*allow_changed=scale"):
        detections_of(checkpoints[release], tmp_path, **smaller)
    assert len(detections_of(checkpoints[release], tmp_path, **smaller, allow_changed="scale"))


def test_another_dataset_with_the_same_classes_can_be_tested(checkpoints, source, tmp_path):
    for path in source.glob("test/*/00000D.*"):
        path.unlink()
    prepare(load_card("demo"), source, tmp_path / "other", say=len)
    other = dict(test_dataloader__dataset__data_root=str(tmp_path / "other"))
    assert len(detections_of(checkpoints["thermal"], tmp_path, **other).seen) == 2


def test_data_that_was_cut_otherwise_is_refused(checkpoints, scenes, tmp_path):
    prepare(load_card("demo", tiling=Tiling(64)), scenes, tmp_path / "small", say=len)
    with pytest.raises(InputError, match=r'the tiling none, but this run has {"size": 64'):
        detections_of(checkpoints["thermal"], tmp_path, test_dataloader__dataset__data_root=str(tmp_path / "small"))


def test_another_pixel_format_is_refused_whatever_the_config_says(checkpoints, source, tmp_path):
    path = source / "test/ir/00000D.png"
    cv2.imwrite(str(path), cv2.imread(str(path), 0).astype(np.uint16) * 257)
    with pytest.raises(InputError, match="uint16 pixels, expected uint8"):
        Predictor(config(THERMAL, model__sensors__thermal__dtype="uint16"), checkpoints["thermal"])(thermal=path)
    trained = checkpoint_inputs("", torch.load(checkpoints["thermal"], weights_only=True))
    given = trained.model_copy(update={"formats": {"thermal": {"channels": 1, "dtype": "uint16"}}})
    with pytest.raises(InputError, match=r"thermal files of .*uint8.*but this run has .*uint16"):
        reconciled(given, {"a.pth": trained}, ())


def test_four_bands_from_release_0_2_keep_their_swapped_order():
    cfg = config(THERMAL, model__sensors__thermal=dict(mean=[0] * 4, std=[1] * 4))
    trained = {"old.pth": checkpoint_inputs("old.pth", {"meta": {"cfg": cfg.pretty_text}})}
    given = config_inputs(cfg, "test")
    assert reconciled(given, trained, ()).formats["thermal"]["bands"] == [2, 1, 0, 3]
    given.formats = {"thermal": {"channels": 4, "dtype": "uint8", "bands": [0, 1, 2, 3]}}
    with pytest.raises(InputError, match=r"\[2, 1, 0, 3\]"):
        reconciled(given, trained, ())


def aerial(name, split, **maps):
    changes = {f"{split}_dataloader__dataset__maps__{key}": value for key, value in maps.items()}
    return config_inputs(config(f"isaid1500/{name}_r18", **changes), split)


@pytest.mark.parametrize(
    ("trained", "tested", "maps"),
    [
        ("early_binary", "early_distance", {}),
        ("early_neighbourhood", "early_neighbourhood_wide", {}),
        ("early_one_mask", "early_one_mask", {"classes": ["ship"]}),
    ],
)
def test_another_kind_of_map_is_refused(trained, tested, maps):
    with pytest.raises(InputError, match=r"a\.pth: was trained with maps of .*allow_changed=maps"):
        reconciled(aerial(tested, "test", **maps), {"a.pth": aerial(trained, "train")}, ())


@pytest.mark.parametrize(
    ("trained", "tested", "maps"),
    [
        ("early_distance", "early_distance", {"shift": (0, 0), "fault": "missing", "realign": "guide.json"}),
        ("early_one_mask", "early_one_mask", {"classes": ["Plane"]}),
        ("rgb", "late_context", {}),
        ("rgb", "late_nms", {}),
    ],
)
def test_misaligning_the_masks_or_adding_maps_beside_a_member_is_no_disagreement(trained, tested, maps):
    given = aerial(tested, "test", **maps)
    assert reconciled(given, {"a.pth": aerial(trained, "train")}, ()) == given


def test_damaged_or_newer_inputs_are_refused_by_the_files_name():
    stored = Inputs().stored()
    for change, message in (({"version": 2}, "format version 2"), ({"inputs": {"classes": 3}}, "classes")):
        with pytest.raises(InputError, match=rf"a\.pth: .*{message}"):
            checkpoint_inputs("a.pth", {"meta": {"fusion_heads_inputs": stored | change}})
