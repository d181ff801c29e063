import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import unquote

import pytest

from fusion_heads.cli.main import main
from fusion_heads.errors import InputError
from fusion_heads.late.panel.conversion import CONVERSIONS, KITTI_DRIVES
from fusion_heads.late.panel.download import Download, PinnedFile, download, downloads
from fusion_heads.late.panel.sets import shipped_detections

CONTENT = bytes(range(256)) * 40
PIN = PinnedFile(
    "owner/name/commit", "a+b/file 1.txt", "val/file.txt", len(CONTENT), hashlib.sha256(CONTENT).hexdigest()
)
WANTED = Download("set", "For tests only.", [PIN])


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, start = self.server, 0
        server.ranges.append(self.headers["Range"])
        if unquote(self.path) != f"/{PIN.repository}/{PIN.path}":
            self.send_error(404)
            return
        if self.headers["Range"] and server.resumes:
            start = int(self.headers["Range"].removeprefix("bytes=").removesuffix("-"))
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(server.content) - start))
        self.end_headers()
        self.wfile.write(server.content[start : server.breaks_at])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.content, running.breaks_at, running.resumes, running.ranges = CONTENT, None, True, []
        running.url = f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield running
        running.shutdown()


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_command_prints_the_terms_and_fetches_each_file_once(server, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("fusion_heads.cli.download.downloads", lambda: {"set": WANTED})
    for name in ("all", "set"):
        assert main(["download", name, "--out", str(tmp_path), "--server", server.url]) == 0
        assert "For tests only." in capsys.readouterr().out
    assert (files_in(tmp_path), server.ranges) == ({"set/val/file.txt": CONTENT}, [None])


@pytest.mark.parametrize("resumes", [True, False])
def test_a_broken_transfer_goes_on_where_it_stopped(server, tmp_path, resumes):
    server.breaks_at, server.resumes = 3000, resumes
    with pytest.raises(InputError, match="Run the same command to go on"):
        download(WANTED, tmp_path, server.url)
    assert not (tmp_path / "set/val/file.txt").exists()
    server.breaks_at = None
    download(WANTED, tmp_path, server.url)
    assert (files_in(tmp_path), server.ranges) == ({"set/val/file.txt": CONTENT}, [None, "bytes=3000-"])


@pytest.mark.parametrize("content", [CONTENT[::-1], b"Sign in", CONTENT * 2], ids=["changed", "short", "long"])
def test_a_file_with_another_hash_is_not_kept(server, tmp_path, content):
    server.content = content
    with pytest.raises(InputError, match="does not have the pinned SHA-256"):
        download(WANTED, tmp_path, server.url)
    assert files_in(tmp_path) == {}


def test_a_missing_file_is_named(server, tmp_path):
    with pytest.raises(InputError, match=r"file%201\.txt: cannot be fetched \(HTTP Error 404"):
        download(WANTED, tmp_path, f"{server.url}/elsewhere")


@pytest.mark.parametrize("name", ["val/file.txt", "converted.txt"])
def test_a_users_file_is_never_replaced(server, tmp_path, monkeypatch, name):
    monkeypatch.setitem(CONVERSIONS, "set", lambda folder: {"converted.txt": "ours"})
    (tmp_path / "set/val").mkdir(parents=True)
    (tmp_path / "set" / name).write_text("mine")
    with pytest.raises(InputError, match="would be lost"):
        download(WANTED, tmp_path, server.url)
    assert (tmp_path / "set" / name).read_text() == "mine"


@pytest.mark.parametrize("name", ["k", "coco"])
def test_an_unknown_or_ambiguous_name_is_refused(name, server, tmp_path, capsys):
    assert main(["download", name, "--out", str(tmp_path), "--server", server.url]) == 1
    assert "one of kaist-detections, kitti-detections, msrs391" in capsys.readouterr().err


def test_every_file_is_pinned_to_a_commit_and_a_hash():
    pins = [pin for one in downloads().values() for pin in one.files]
    assert len(pins) > 100
    assert all(re.fullmatch(r"[\w-]+/[\w-]+/[0-9a-f]{40} [0-9a-f]{64}", f"{p.repository} {p.sha256}") for p in pins)


def test_the_pins_are_the_frames_and_drives_that_the_panel_reads():
    frames = shipped_detections("rgb", 0).names.frames.values()
    assert {pin.saved_as for pin in downloads()["msrs391"].files} == {f"val/labels/{name}.txt" for name in frames}
    assert {int(pin.path[-8:-4]) for pin in downloads()["kitti-detections"].files} == set(KITTI_DRIVES)


def test_kaist_results_by_name_become_lines_that_count_from_1(tmp_path):
    (tmp_path / "raw").mkdir()
    (tmp_path / "KAIST_annotation.json").write_text(json.dumps({"images": [{"id": 4, "im_name": "set06/V000/I1"}]}))
    for name in ("YOLOv3-rgb", "YOLOv3-thermal"):
        row = {"image_id": "set06/V000/I1", "bbox": [1, 2, 3.00000000003, 4], "score": 0.5}
        (tmp_path / "raw" / f"{name}.json").write_text(json.dumps([row]))
    lines = CONVERSIONS["kaist-detections"](tmp_path)["YOLOv3-rgb.txt"]
    assert lines == "5,1.000000,2.000000,3.000000,4.000000,0.500000\n"


def test_kitti_lines_become_results_and_labels_with_ignore_regions(tmp_path):
    objects = ["Car 0 0", "Car 1 0", "Pedestrian 0 3", "Van 0 0", "Person 0 0", "DontCare -1 -1", "Tram 0 0"]
    texts = {
        "raw/camera/Car/0001.txt": "2,10,20,40,60,0.75\n",
        "raw/lidar/Pedestrian/0001.txt": "2,1,10,20,40,60,0,1,1,1,1,1,1,1,1\n",
        "raw/labels/0001.txt": "".join(f"2 7 {one} 0 10 20 40 60 1\n" for one in objects)
        + "2 7 Car 0 0 0 10 20 40 44 1",
    }
    for pin in downloads()["kitti-detections"].files:
        (tmp_path / pin.saved_as).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / pin.saved_as).write_text(texts.get(pin.saved_as, ""))
    files = {name: json.loads(text) for name, text in CONVERSIONS["kitti-detections"](tmp_path).items()}
    assert files["camera.json"] == [{"image_id": 156, "category_id": 1, "bbox": [10, 20, 30, 40], "score": 0.75}]
    assert files["lidar.json"] == [{"image_id": 156, "category_id": 2, "bbox": [10, 20, 30, 40], "score": 0.5}]
    flags = [(row["category_id"], row["iscrowd"]) for row in files["labels.json"]["annotations"]]
    assert flags == [(1, 0), (1, 1), (2, 1), (1, 1), (2, 1), (1, 1), (2, 1), (1, 1)]
