import functools
import http.server
import os
import threading

import pytest
import torch
from detectors import runner
from mmengine.logging import HistoryBuffer
from mmengine.runner import CheckpointLoader
from safetensors.torch import save_file

from fusion_heads.compat.checkpoints import fetch, load_from_safe
from fusion_heads.errors import InputError


class Calls:
    def __init__(self, function, *arguments):
        self.call = (function, arguments)

    def __reduce__(self):
        return self.call


@pytest.fixture
def server(tmp_path, monkeypatch):
    """`tmp_path` over HTTP on loopback."""
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{httpd.server_port}"
        httpd.shutdown()


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("location", ["{folder}/w.pth", "{server}/w.pth", "torchvision://local"])
def test_a_checkpoint_that_would_run_code_is_refused_from_anywhere(tmp_path, server, monkeypatch, location, zipped):
    monkeypatch.setattr("fusion_heads.compat.checkpoints._ZOOS", {"torchvision": lambda: {"local": f"{server}/w.pth"}})
    torch.save({"x": Calls(os.mkdir, str(tmp_path / "ran"))}, tmp_path / "w.pth", _use_new_zipfile_serialization=zipped)
    with pytest.raises(InputError, match="refused, because loading it would run code"):
        CheckpointLoader.load_checkpoint(location.format(folder=tmp_path, server=server))
    assert not (tmp_path / "ran").exists()


def test_getattr_is_refused_outside_log_buffers(tmp_path):
    torch.save({"x": Calls(getattr, "text", "upper")}, tmp_path / "w.pth")
    with pytest.raises(InputError, match="getattr"):
        load_from_safe(str(tmp_path / "w.pth"))


@pytest.mark.skipif(torch.__version__ < "2.6", reason="this torch has no allow-list")
def test_a_stock_checkpoint_with_log_buffers_opens(tmp_path, server):
    hub = {"log_scalars": {"loss": HistoryBuffer([1.0], [1])}, "runtime_info": {}, "resumed_keys": {"loss": True}}
    torch.save({"state_dict": {"w": torch.ones(2)}, "message_hub": hub}, tmp_path / "w.pth")
    assert load_from_safe(f"{server}/w.pth")["state_dict"]["w"].tolist() == [1, 1]


def test_damaged_and_unreachable_weights_are_named(tmp_path, server):
    torch.save({"w": torch.ones(999)}, tmp_path / "w.pth")
    (tmp_path / "w.pth").write_bytes((tmp_path / "w.pth").read_bytes()[:900])
    with pytest.raises(InputError, match=r"w\.pth: refused, because it is damaged"):
        load_from_safe(str(tmp_path / "w.pth"))
    with pytest.raises(InputError, match=r"absent\.pth: cannot get these weights"):
        load_from_safe(f"{server}/absent.pth")


@pytest.mark.parametrize("announced", [True, False])
@pytest.mark.parametrize("name", ["w.pth", "w.safetensors"])
def test_a_download_that_was_cut_short_is_not_cached(tmp_path, server, monkeypatch, name, announced):
    save = save_file if name == "w.safetensors" else torch.save
    save({"w": torch.ones(9999)}, tmp_path / name)
    handler, send_header = http.server.SimpleHTTPRequestHandler, http.server.SimpleHTTPRequestHandler.send_header
    with monkeypatch.context() as patch:
        patch.setattr(handler, "copyfile", lambda self, file, connection: connection.write(file.read(9999)))
        if not announced:
            patch.setattr(
                handler, "send_header", lambda self, key, text: key == "Content-Length" or send_header(self, key, text)
            )
        with pytest.raises(InputError, match="IncompleteRead" if announced else "it is damaged"):
            fetch(f"{server}/{name}")
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    assert len(load_from_safe(f"{server}/{name}")["w"]) == 9999


def test_a_cached_download_is_used_unless_it_is_damaged(tmp_path, server):
    torch.save({"w": torch.ones(999)}, tmp_path / "w.pth")
    cached = fetch(f"{server}/w.pth")
    torch.save({"w": torch.ones(5)}, tmp_path / "w.pth")
    assert len(load_from_safe(f"{server}/w.pth")["w"]) == 999
    cached.write_bytes(cached.read_bytes()[:900])
    assert len(load_from_safe(f"{server}/w.pth")["w"]) == 5


def test_resuming_does_not_execute_the_saved_config(tmp_path, data_root):
    runner("demo/rgb_tiny", tmp_path).train()
    checkpoint = torch.load(tmp_path / "epoch_1.pth", weights_only=True)
    checkpoint["meta"]["config"] = f"open({str(tmp_path / 'ran')!r}, 'w').close()"
    torch.save(checkpoint, tmp_path / "epoch_1.pth")
    resumed = runner("demo/rgb_tiny", tmp_path, resume=True)
    resumed.train()
    assert resumed.iter == 2
    assert not (tmp_path / "ran").exists()
