import functools
import http.server
import os
import threading

import pytest
import torch
from detectors import runner
from mmengine.logging import HistoryBuffer
from mmengine.runner import CheckpointLoader

from fusion_heads.compat.checkpoints import load_from_safe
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


def test_resuming_does_not_execute_the_saved_config(tmp_path, data_root):
    runner("demo/rgb_tiny", tmp_path).train()
    checkpoint = torch.load(tmp_path / "epoch_1.pth", weights_only=True)
    checkpoint["meta"]["config"] = f"open({str(tmp_path / 'ran')!r}, 'w').close()"
    torch.save(checkpoint, tmp_path / "epoch_1.pth")
    resumed = runner("demo/rgb_tiny", tmp_path, resume=True)
    resumed.train()
    assert resumed.iter == 2
    assert not (tmp_path / "ran").exists()
