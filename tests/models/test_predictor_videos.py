"""`predict` on videos, and with labels beside its detections."""

import json

import cv2
import numpy as np
import pytest
import torch
from detectors import CONFIGS, build, config

from fusion_heads.cli.main import main
from fusion_heads.data.io.videos import Videos
from fusion_heads.errors import InputError
from fusion_heads.late import read_detections
from fusion_heads.models.predictor import Predictor
from fusion_heads.visualization.panels import Mark, draw_panels


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    checkpoint = tmp_path_factory.mktemp("model") / "early.pth"
    torch.save(build(config("demo/early_tiny")).state_dict(), checkpoint)
    return str(CONFIGS / "demo/early_tiny.py"), str(checkpoint)


def write_video(path, images, settings=()):
    """FFV1 loses nothing."""
    size = images[0].shape[1::-1]
    writer = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*"FFV1"), 12, size, list(settings))
    for image in images:
        writer.write(image)
    writer.release()
    return path


def film(scenes, sensor, path, count=5):
    return write_video(path, [cv2.imread(str(file)) for file in sorted((scenes / "val" / sensor).iterdir())[:count]])


def predict(model, rgb, thermal, out, *options):
    return main(
        ["predict", *model, "--input", f"rgb={rgb}", "--input", f"thermal={thermal}", "--out", str(out), *options]
    )


def test_videos_give_the_detections_of_their_frames_and_a_video(model, scenes, tmp_path):
    videos = film(scenes, "vi", tmp_path / "a.MKV"), film(scenes, "ir", tmp_path / "b.avi")
    for _ in range(2):  # the second run replaces the first one's files
        assert predict(model, *videos, tmp_path / "out") == 0
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["detections.json", "video.mp4"]
    detections = read_detections(tmp_path / "out/detections.json")
    expected = Predictor(*model)(rgb=scenes / "val/vi", thermal=scenes / "val/ir")
    assert detections.seen.tolist() == ["000001", "000002", "000003", "000004", "000005"]
    np.testing.assert_allclose(detections.boxes, expected.boxes, atol=1e-6)
    video = cv2.VideoCapture(str(tmp_path / "out/video.mp4"))
    assert (sum(iter(video.grab, False)), video.get(cv2.CAP_PROP_FPS)) == (5, 12)


@pytest.mark.parametrize(
    ("thermal", "cause"),
    [
        ("short.avi", "a.avi has 5 frames, but"),
        ("colour.avi", "colour.avi: has 3 channels with colour"),
        ("small.avi", "small.avi: is 64x48"),
        ("text.mp4", "cannot be opened as a video"),
        ("a.avi", "is given for two modalities"),
        ("missing.mp4", "no such file"),
        (".", "Give each as a video"),
    ],
)
def test_videos_that_do_not_pair_are_refused_before_anything_is_written(
    thermal, cause, model, scenes, tmp_path, capsys
):
    film(scenes, "ir", tmp_path / "short.avi", 4)
    film(scenes, "vi", tmp_path / "colour.avi")
    write_video(tmp_path / "small.avi", np.zeros((5, 48, 64, 3), np.uint8))
    (tmp_path / "text.mp4").write_text("not a video")
    assert predict(model, film(scenes, "vi", tmp_path / "a.avi"), tmp_path / thermal, tmp_path / "out") == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_failure_halfway_leaves_no_video(model, scenes, tmp_path):
    images = [cv2.imread(str(scenes / "val/ir/00000D.png"))] * 7 + [cv2.imread(str(scenes / "val/vi/00000D.png"))]
    videos = write_video(tmp_path / "a.avi", images), write_video(tmp_path / "b.avi", images)
    assert predict(model, *videos, tmp_path / "out") == 1
    assert not list((tmp_path / "out").iterdir())


def test_a_users_own_video_is_not_replaced(model, scenes, tmp_path):
    (tmp_path / "video.mp4").write_bytes(b"theirs")
    assert predict(model, film(scenes, "vi", tmp_path / "a.avi"), film(scenes, "ir", tmp_path / "b.avi"), tmp_path) == 1
    assert (tmp_path / "video.mp4").read_bytes() == b"theirs"


def test_16_bit_video_keeps_its_values(tmp_path):
    images = np.random.default_rng(0).integers(0, 2**16, (2, 48, 64), np.uint16)
    settings = (cv2.VIDEOWRITER_PROP_DEPTH, cv2.CV_16U, cv2.VIDEOWRITER_PROP_IS_COLOR, 0)
    formats = {"thermal": {"channels": 1, "dtype": "uint16"}}
    videos = Videos({"thermal": write_video(tmp_path / "a.mkv", images, settings)}, formats)
    np.testing.assert_array_equal([frame["thermal"][..., 0] for frame in videos], images)
    with pytest.raises(InputError, match="expected uint16"):
        Videos({"thermal": write_video(tmp_path / "b.mkv", np.zeros((2, 48, 64, 3), np.uint8))}, formats)


def test_labels_are_drawn_below_the_detections_at_the_frames_scale(model, scenes, tmp_path, capsys):
    height, width = cv2.imread(str(scenes / "val/ir/00000D.png")).shape[:2]
    labels = {
        "images": [{"id": 7, "file_name": "00000D.jpg", "width": 2 * width, "height": 2 * height}],
        "categories": [{"id": 4, "name": "Car"}],
        "annotations": [{"image_id": 7, "category_id": 4, "bbox": [width, height, width - 20, height - 20]}],
    }
    (tmp_path / "labels.json").write_text(json.dumps(labels))
    options = ("--labels", str(tmp_path / "labels.json"), "--threshold", "2")
    assert predict(model, scenes / "val/vi/00000D.png", scenes / "val/ir/00000D.png", tmp_path, *options) == 0
    thermal = np.array_split(cv2.imread(str(tmp_path / "pictures/00000D.jpg")), 2, axis=1)[1][:, 20:]
    detected, labelled = (half.std(axis=2) > 40 for half in np.array_split(thermal, 2))
    assert not detected.any()
    assert np.flatnonzero(labelled.any(axis=0))[0] == pytest.approx(labelled.shape[1] / 2, abs=15)
    assert predict(model, scenes / "val/vi/00001N.png", scenes / "val/ir/00001N.png", tmp_path, *options) == 1
    assert "has none of these frames" in capsys.readouterr().err


def test_text_grows_with_the_frame():
    def caption_width(width):
        picture = draw_panels({"": np.zeros((width // 2, width, 3), np.uint8)}, [Mark((0, 99, 1, 100), 1, "person")])
        return np.flatnonzero(picture.any(axis=(0, 2)))[-1]

    assert caption_width(1280) == pytest.approx(2 * caption_width(640), rel=0.2)
