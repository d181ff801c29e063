import pytest
import torch

from fusion_heads.compat.devices import check_cuda
from fusion_heads.errors import InputError


@pytest.mark.parametrize(
    ("build", "available", "message"),
    [(None, False, "CPU-only"), ("13.0", False, "driver"), ("13.0", True, "no kernels")],
)
def test_an_unusable_card_stops_the_run_unless_the_cpu_is_asked_for(tmp_path, monkeypatch, build, available, message):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.version, "cuda", build)
    answers = dict(is_available=available, get_device_capability=(7, 0), get_device_name="V100")
    for name, answer in (answers | dict(get_arch_list=["sm_75", "sm_90a", "compute_120"])).items():
        monkeypatch.setattr(torch.cuda, name, lambda answer=answer: answer)
    check_cuda(tmp_path)
    (tmp_path / "nvidia0").touch()
    with pytest.raises(InputError, match=message):
        check_cuda(tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    check_cuda(tmp_path)
