"""The configs and studies that `prepare` writes for a rig."""

import shutil

import pytest
from mmdet.registry import DATA_SAMPLERS, DATASETS
from mmengine.registry import init_default_scope
from rig import CARD, CLASSES, write_rig

from fusion_heads.cli.main import main
from fusion_heads.models.configs import read_config
from fusion_heads.yaml_files import read_yaml


def prepare(card, out):
    return main(["prepare", str(card), str(card.parent), "--out", str(out)])


def training_set(config):
    init_default_scope("mmdet")
    return DATASETS.build(read_config(config).train_dataloader.dataset)


@pytest.mark.parametrize(("objects", "cap"), [(50, 100), (51, 200), (300, 600)])
def test_the_caps_leave_room_for_the_most_crowded_frame(tmp_path, objects, cap):
    card = write_rig(tmp_path / "rig")
    lines = [f"0 {(i % 20 + 0.5) / 20} {(i // 20 + 0.5) / 20} 0.04 0.04" for i in range(objects)]
    (tmp_path / "rig/yolo/scène 11.txt").write_text("\n".join(lines))
    assert prepare(card, tmp_path / "out") == 0
    for size, usual_proposals in (("r18", 300), ("r50", 1000)):
        cfg = read_config(tmp_path / f"out/configs/early_{size}.py")
        assert cfg.model.test_cfg.rcnn.max_per_img == cfg.val_evaluator.cap == cfg.test_evaluator.cap == cap
        assert cfg.model.test_cfg.rpn.max_per_img == max(usual_proposals, 2 * cap)


@pytest.mark.parametrize("place", ["copy", 'it\'s "a" cöpy'])
def test_the_configs_of_a_copied_dataset_read_the_copy(tmp_path, place):
    assert prepare(write_rig(tmp_path / "original/rig"), tmp_path / "original/out") == 0
    shutil.copytree(tmp_path / "original", tmp_path / place)
    dataset = training_set(tmp_path / place / "out/configs/early_r18.py")
    assert dataset.metainfo["manifest"] == str(tmp_path / place / "out/train.json")
    assert dataset.get_data_info(0)["img_path"].startswith(str(tmp_path / place))


def test_empty_frames_train_in_the_small_size(tmp_path):
    card = write_rig(tmp_path / "rig")
    for number in range(0, 12, 2):
        (tmp_path / f"rig/yolo/scène {number:02d}.txt").write_text("")
    assert prepare(card, tmp_path / "out") == 0
    config = tmp_path / "out/configs/early_r18.py"
    dataset = training_set(config)
    sampler = DATA_SAMPLERS.build(read_config(config).train_dataloader.sampler, default_args=dict(dataset=dataset))
    empty = {index for index in range(len(dataset)) if not dataset.get_cat_ids(index)}
    assert empty
    assert empty < set(sampler)


def test_a_base_config_that_we_did_not_write_is_kept(tmp_path, capsys):
    mine = tmp_path / "out/configs/_base_/r50.py"
    mine.parent.mkdir(parents=True)
    mine.write_text("model = dict()\n")
    assert prepare(write_rig(tmp_path / "rig"), tmp_path / "out") == 1
    assert "r50.py: was not written by this command" in capsys.readouterr().err
    assert [path.read_text() for path in mine.parent.iterdir()] == ["model = dict()\n"]


def test_users_names_stay_text_and_replace_no_strategy(tmp_path):
    names = ["no", "early", "late-nms"]
    card = write_rig(tmp_path / "rig", modalities=dict(zip(names, CARD["modalities"].values(), strict=True)))
    card = card.rename(card.with_name("{{ fileDirname }}: #1 'é'.yaml"))
    assert prepare(card, tmp_path / "out") == 0
    study = read_yaml(tmp_path / "out/study.yaml")
    assert (study["name"], study["baseline"]) == (card.stem, names)
    assert list(study["rows"])[:5] == [*names, "early-fusion", "middle"]
    assert study["rows"]["late-nms-fusion"] == {"rule": "nms", "sources": names}
    cfg = read_config(tmp_path / "out" / study["rows"]["early-fusion"]["config"])
    assert (cfg.model.classes, cfg.model.streams, cfg.val_dataloader.dataset.name) == (CLASSES, [names], card.stem)
