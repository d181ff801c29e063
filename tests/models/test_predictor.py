"""predict, browse, sweep and --show-dir."""

import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from detectors import CONFIGS, batch, build, config, runner
from tables import assert_same_rows, rows_of

from fusion_heads.cli.main import main
from fusion_heads.data.prepare.card import load_card
from fusion_heads.data.prepare.pipeline import prepare
from fusion_heads.data.tiling import Tiling
from fusion_heads.errors import InputError
from fusion_heads.late import read_detections
from fusion_heads.models.datasets.transforms.corruptions import SensorFault
from fusion_heads.models.predictor import Predictor

pytestmark = pytest.mark.usefixtures("data_root")


def saved(name, folder):
    torch.save(build(config(f"demo/{name}_tiny")).state_dict(), folder / f"{name}.pth")
    return str(CONFIGS / f"demo/{name}_tiny.py"), str(folder / f"{name}.pth")


@pytest.mark.parametrize("name", ["thermal", "early", "middle", "late"])
def test_predict_finds_what_mim_test_finds(name, scenes, tmp_path):
    _, checkpoint = saved(name, tmp_path)
    pipeline = config(f"demo/{name}_tiny").test_dataloader.dataset.pipeline
    pipeline.insert(1, dict(type="Registered", transforms=[dict(type="Resize", scale=(160, 160), keep_ratio=True)]))
    options = dict(test_dataloader__batch_size=1, test_dataloader__dataset__pipeline=pipeline)
    out = dict(test_evaluator__out=str(tmp_path / "test.json"), load_from=checkpoint)
    runner(f"demo/{name}_tiny", tmp_path, **options, **out).test()
    expected = read_detections(tmp_path / "test.json")

    predictor = Predictor(config(f"demo/{name}_tiny", **options), checkpoint)
    predictions = predictor(rgb=scenes / "test/vi", thermal=scenes / "test/ir")
    assert predictions.seen.tolist() == ["00000D", "00001N", "00002D"]
    assert len(predictions) > 20
    assert_same_rows(
        replace(predictions, image=predictions.seen.searchsorted(predictions.image) + 1), rows_of(expected), 1e-6
    )
    files = dict(rgb=scenes / "test/vi/00001N.png", thermal=scenes / "test/ir/00001N.png")
    arrays = dict(rgb=cv2.imread(str(files["rgb"]))[..., ::-1], thermal=cv2.imread(str(files["thermal"]), 0))
    for one in (files, arrays, files | {"rgb": arrays["rgb"]}):
        np.testing.assert_array_equal(predictor(**one).boxes, predictions[predictions.image == "00001N"].boxes)


def test_the_command_writes_detections_and_pictures(scenes, tmp_path):
    inputs = ["--input", f"rgb={scenes}/{{s}}/vi/00001{{n}}.png", "--input", f"thermal={scenes}/{{s}}/ir/00001{{n}}"]
    assert main(["predict", *saved("early", tmp_path), *inputs, "--out", str(tmp_path), "--threshold", "0"]) == 0
    assert read_detections(tmp_path / "detections.json").seen.tolist() == ["test/N", "train/N", "val/N"]
    picture = cv2.imread(str(tmp_path / "pictures/val_N.jpg"))
    assert picture.shape[1] > 2 * picture.shape[0]
    assert picture[:, -400:].std(axis=2).max() > 50  # coloured boxes on the grey panel


def test_inputs_that_do_not_fit_are_named(source, tmp_path):
    predictor, rgb = Predictor(*saved("early", tmp_path)), source / "test/vi/00001N.png"
    shutil.copy(source / "test/ir/00001N.png", source / "test/ir/extra.png")
    for inputs, message in (
        (dict(rgb=rgb), "needs the modality 'thermal'"),
        (dict(rgb=rgb, termal=rgb), "no modality 'termal'"),
        (dict(rgb=rgb, thermal=rgb), "given for two modalities"),
        (dict(rgb=rgb, thermal=rgb.with_name("00000D.png")), "3 channel.*expected 1|colour"),
        (dict(rgb=rgb, thermal=np.zeros((96, 128), np.uint16)), "uint16 pixels, expected uint8"),
        (dict(rgb=rgb, thermal=np.zeros((9, 9), np.uint8)), "is 9x9"),
        (dict(rgb=rgb, thermal=source / "test/ir"), "is a file, but"),
        (dict(rgb=rgb.parent, thermal=source / "absent"), "no such file"),
        (dict(rgb=rgb.parent, thermal=source / "test/ir"), r"extra\.png: has no rgb partner"),
    ):
        with pytest.raises(InputError, match=message):
            predictor.run(inputs, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("tiling", [Tiling(64, 16), Tiling(64)])
def test_a_scene_is_cut_as_the_training_scenes_were(tiling, scenes, tmp_path):
    """The config that `predict` gets knows nothing of that dataset."""
    prepare(load_card("demo", tiling=tiling), scenes, tmp_path / "cut", say=len)
    cut = {f"{split}_dataloader__dataset__data_root": str(tmp_path / "cut") for split in ("train", "val", "test")}
    options = dict(test_dataloader__batch_size=1, test_evaluator__out=str(tmp_path / "test.json"))
    trained = runner("demo/early_tiny", tmp_path, **cut, **options)
    trained.train()
    trained.test()
    predictor = Predictor(config("demo/early_tiny"), tmp_path / "epoch_1.pth")
    predictions = predictor(rgb=scenes / "test/vi", thermal=scenes / "test/ir")
    assert predictions.boxes[:, 2].max() > 100
    tested = read_detections(tmp_path / "test.json")
    assert predictions.image.tolist() == tested.image.tolist()
    np.testing.assert_allclose(predictions.boxes, tested.boxes, atol=1e-3)

    torch.save(trained.model.state_dict(), tmp_path / "bare.pth")
    assert Predictor(config("demo/early_tiny", **cut), tmp_path / "bare.pth").tiling == tiling


def test_bare_weights_of_a_dota_model_resize_a_scene_as_the_card_does(tmp_path):
    as_dota = {f"{split}_dataloader__dataset__name": "dota" for split in ("train", "val", "test")}
    assert Predictor(config("demo/rgb_tiny", **as_dota), saved("rgb", tmp_path)[1]).tiling == Tiling(1024)


@pytest.mark.parametrize("name", ["detections.json", "pictures/00001N.jpg"])
def test_predict_replaces_its_own_files_and_no_others(name, scenes, tmp_path):
    predictor, inputs = Predictor(*saved("thermal", tmp_path)), {"thermal": scenes / "test/ir"}
    for _ in range(2):
        predictor.run(inputs, tmp_path / "out")
    (tmp_path / "out" / name).write_text("mine")
    with pytest.raises(InputError, match=rf"{name}: was not written by this command"):
        predictor.run(inputs, tmp_path / "out")
    assert (tmp_path / "out" / name).read_text() == "mine"


def test_the_evaluator_does_not_save_over_a_manifest(data_root, tmp_path):
    labels = shutil.copy(data_root / "demo/test.json", tmp_path)
    with pytest.raises(InputError, match=r"test\.json: was not written by this command"):
        runner("demo/rgb_tiny", tmp_path, test_evaluator__out=labels).test()


@pytest.mark.parametrize("name", ["early", "late"])
@pytest.mark.parametrize("cap", [5, 999])
def test_predict_and_test_say_when_the_models_cap_cut_detections(name, cap, scenes, tmp_path, capsys):
    path, checkpoint = saved(name, tmp_path)
    inputs = ["--input", f"rgb={scenes}/test/vi", "--input", f"thermal={scenes}/test/ir", "--no-pictures"]
    option = f"model.test_cfg.rcnn.max_per_img={cap}"
    assert main(["predict", path, checkpoint, *inputs, "--out", str(tmp_path), "--cfg-options", option]) == 0
    options = dict(load_from=checkpoint, model__test_cfg__rcnn__max_per_img=cap, log_level="WARNING")
    runner(f"demo/{name}_tiny", tmp_path, **options).test()
    for output in capsys.readouterr():
        assert ("3 of 3 frames reached the cap of" in output) == (cap == 5)


def test_test_says_when_the_metrics_cap_cut_detections(tmp_path, capsys):
    options = dict(load_from=saved("rgb", tmp_path)[1], test_evaluator__cap=2, log_level="WARNING")
    runner("demo/rgb_tiny", tmp_path, **options).test()
    assert "Raise val_evaluator.cap and test_evaluator.cap" in capsys.readouterr().out


def test_browse_and_show_dir_draw_every_modality(scenes, tmp_path):
    path, checkpoint = saved("middle", tmp_path)
    assert main(["browse", path, "--out", str(tmp_path / "fed"), "--split", "test"]) == 0
    show = dict(draw=True, test_out_dir="shown", score_thr=2)
    runner("demo/middle_tiny", tmp_path, load_from=checkpoint, default_hooks__visualization=show).test()
    for folder in (tmp_path / "fed", next(tmp_path.glob("*/shown"))):
        assert len(list(folder.iterdir())) == 3
        picture = cv2.imread(str(folder / "00001_00000D.jpg"))
        for panel, sensor in ((picture[22:, :480], "vi"), (picture[22:, 486:966], "ir")):
            expected = cv2.resize(cv2.imread(str(scenes / f"test/{sensor}/00000D.png")), (480, 360))
            assert np.corrcoef(panel.ravel(), expected.ravel())[0, 1] > 0.7


def test_dropout_blackens_one_modality_in_training_only():
    cfg = config("demo/early_tiny", model__data_preprocessor__dropout=0.5)
    preprocessor, data = build(cfg).data_preprocessor, batch(cfg, count=8)

    def black(training):
        frames = [preprocessor.restored(frame) for frame in preprocessor(data, training)["inputs"]]
        return [[np.abs(image).max() < 0.01 for image in frame.values()] for frame in frames]

    dropped = np.concatenate([black(True) for _ in range(40)])
    assert dropped.mean(axis=0) == pytest.approx([0.25, 0.25], abs=0.1)
    assert not dropped.all(axis=1).any()
    assert not np.any(black(False))


def test_faults_are_fixed_for_each_frame_and_keep_the_dtype():
    image = np.full((100, 200, 1), 30_000, np.uint16)

    def spoiled(fault, frame=1):
        return SensorFault("ir", fault, [100])({"images": {"ir": image}, "frame_number": frame})["images"]["ir"]

    assert not spoiled("dark").any()
    assert spoiled("noisy").dtype == np.uint16
    assert spoiled("noisy").std() == pytest.approx(50, rel=0.05)
    rows, columns = (int((~spoiled("shifted").any(axis=axis)).sum()) for axis in (1, 0))
    assert np.hypot(rows, columns) == pytest.approx(4, abs=0.75)
    for fault in ("noisy", "shifted"):
        assert np.array_equal(spoiled(fault), spoiled(fault))
        assert not np.array_equal(spoiled(fault), spoiled(fault, frame=2))


def test_sweep_scores_each_fault_of_each_sensor_in_use(tmp_path, capsys):
    runner("demo/thermal_tiny", tmp_path, train_cfg__max_epochs=6, param_scheduler=None).train()
    capsys.readouterr()
    assert main(["sweep", str(CONFIGS / "demo/thermal_tiny.py"), str(tmp_path / "epoch_6.pth"), "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert list(scores) == ["intact", "thermal dark", "thermal noisy", "thermal shifted"]
    assert scores["thermal dark"]["AP50"] < scores["intact"]["AP50"]
