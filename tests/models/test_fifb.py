import pytest
import torch
import torch.nn.functional as F
from torchvision.models.swin_transformer import shifted_window_attention

from mmringmo.models.fifb import FIFB, HF_BRANCHES
from tests.support.encoders import assert_agree, outputs_and_gradients, randomise


def neighbours(x, fill):
    """The nine shifted copies of (N, H, W, C), in a 3x3 kernel's order."""
    _, h, w, _ = x.shape
    x = F.pad(x, (0, 0, 1, 1, 1, 1), value=fill)
    return torch.stack([x[:, i : i + h, j : j + w] for i in range(3) for j in range(3)])


def matrices(conv):
    """(out, in, taps); a depthwise convolution is a diagonal one."""
    weight = conv.weight.flatten(2)
    return torch.eye(len(weight))[..., None] * weight if conv.groups > 1 else weight


def equations(block, f, heads, shift):
    """The paper's equations 1-6, with torchvision's attention and no convolution operator."""
    attn, mlp, hf = block.attn, block.mlp, block.hf
    cells = [(row, column) for row in range(7) for column in range(7)]
    index = torch.tensor([[(a - c + 6) * 13 + b - d + 6 for c, d in cells] for a, b in cells])
    bias = attn.relative_position_bias_table[index].permute(2, 0, 1)[None]
    l_hat = f + shifted_window_attention(
        block.norm1(f), attn.qkv.weight, attn.proj.weight, bias, [7, 7], heads, [shift, shift],
        qkv_bias=attn.qkv.bias, proj_bias=attn.proj.bias,
    )  # fmt: skip
    low = l_hat + mlp.fc2(F.gelu(mlp.fc1(block.norm2(l_hat))))
    f1, f2 = f.chunk(2, -1)
    f1 = f1 @ matrices(hf.conv1)[..., 0].T
    f1 = torch.einsum('tnhwi,oit->nhwo', neighbours(f1, 0), matrices(hf.conv3))
    f2 = neighbours(f2, -torch.inf).amax(0) @ matrices(hf.pool_conv)[..., 0].T + hf.pool_conv.bias
    return low + torch.cat([f1, f2], -1)


@pytest.mark.parametrize('reading', HF_BRANCHES)
@pytest.mark.parametrize('shifted', [False, True])
@pytest.mark.parametrize('size', [(14, 14), (9, 17), (5, 8), (1, 1)])
def test_block_equals_the_equations_in_output_and_gradients(reading, shifted, size):
    torch.manual_seed(0)
    block = randomise(FIFB(16, 2, shifted=shifted, hf_branch=reading))
    x, parameters = torch.randn(2, *size, 16), list(block.parameters())
    expected = outputs_and_gradients(
        lambda f: equations(block, f, 2, 3 * shifted), x, parameters=parameters
    )
    assert_agree(outputs_and_gradients(block, x, parameters=parameters), expected, 1e-5)
    with torch.no_grad():
        assert_agree([block.eval()(x)], expected[:1], 1e-5)


@pytest.mark.parametrize('reading', HF_BRANCHES)
def test_a_new_branch_leaves_the_swin_block_unchanged(reading):
    swin, block = randomise(FIFB(16, 2, hf_branch=None)), FIFB(16, 2, hf_branch=reading)
    block.load_state_dict(swin.state_dict(), strict=False)
    x = torch.randn(2, 9, 8, 16)
    assert torch.equal(block(x), swin(x))


def test_stochastic_depth_drops_whole_images_and_keeps_the_mean():
    torch.manual_seed(0)
    block = randomise(FIFB(16, 2, hf_branch=None, drop_path=0.25))
    torch.nn.init.zeros_(block.mlp.fc2.weight), torch.nn.init.zeros_(block.mlp.fc2.bias)
    x = torch.randn(1, 3, 3, 16).expand(400, -1, -1, -1)
    branch, whole = block(x) - x, block.eval()(x) - x
    kept = branch.flatten(1).any(1)
    assert 0.68 < kept.float().mean() < 0.82
    torch.testing.assert_close(branch[kept] * 0.75, whole[kept])
