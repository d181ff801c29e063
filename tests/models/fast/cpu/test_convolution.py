import os
import subprocess
import sys

import pytest
import torch
import torch.nn.functional as F

from fusion_heads.models.fast.cpu.convolution import FastConv2d

NARROW_SHORTCUTS = """
import torch
from fusion_heads.models.fast.cpu.convolution import use_fast_convolutions

for channels in range(1, 17):
    for outputs, size in ((2 * channels, (24, 32)), (8, (7, 9)), (64, (24, 32))):
        conv = torch.nn.Conv2d(channels, outputs, 1, stride=2, bias=False)
        use_fast_convolutions(conv)
        inputs = torch.ones(4, channels, *size).contiguous(memory_format=torch.channels_last).requires_grad_()
        output = conv(inputs)
        output.backward(torch.ones_like(output))
        assert (conv.weight.grad == output[:, 0].numel()).all()
"""


def test_a_narrow_strided_shortcut_finishes_its_backward_pass_on_avx2():
    """oneDNN reads its limit once, so this needs a process of its own."""
    environment = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2", "OMP_NUM_THREADS": "1"}
    subprocess.run([sys.executable, "-c", NARROW_SHORTCUTS], env=environment, check=True, timeout=120)


@pytest.mark.parametrize("stride", [2, (1, 3)])
def test_picking_pixels_equals_a_strided_convolution(stride):
    torch.manual_seed(0)
    conv, inputs = FastConv2d(4, 6, 1, stride).double(), torch.randn(2, 4, 7, 10).double()
    torch.testing.assert_close(conv(inputs), F.conv2d(inputs, conv.weight, conv.bias, stride), rtol=0, atol=1e-14)
