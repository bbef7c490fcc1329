import copy
import subprocess
import sys

import pytest
import torch
from mmengine.registry import MODELS
from torchvision.models import swin_t

from mmringmo.errors import UserError
from mmringmo.models import RingMoLite
from mmringmo.models.fifb import HF_BRANCHES
from tests.support.encoders import (
    TINY,
    assert_agree,
    outputs_and_gradients,
    randomise,
    tiny_encoder,
)


def results(encoder, x, dtype=None):
    def forward(x):
        with torch.autocast('cpu', dtype, enabled=dtype is not None):
            return encoder(x)

    return outputs_and_gradients(forward, x, parameters=list(encoder.parameters()))


# For h = C / 2, a block adds 12 h (depthwise), 2 h^2 + 10 h (separable) or 11 h^2 + h (dense).
@pytest.mark.parametrize(
    ('hf_branch', 'added'),
    [(None, 0), ('depthwise', 26_496), ('separable', 1_100_352), ('dense', 5_932_704)],
)
def test_parameter_count_as_an_imagenet_classifier(hf_branch, added):
    with torch.device('meta'):
        encoder = RingMoLite(hf_branch=hf_branch, out_indices=(3,))
    head = 768 * 1000 + 1000
    assert sum(p.numel() for p in encoder.parameters()) + head == 28_288_354 + added


@pytest.fixture(scope='module')
def swins(tmp_path_factory):
    torch.manual_seed(0)
    theirs = randomise(swin_t()).eval()
    path = tmp_path_factory.mktemp('swin') / 'torchvision.pth'
    torch.save(theirs.state_dict(), path)
    ours = RingMoLite(init_cfg=dict(type='Pretrained', checkpoint=str(path))).eval()
    ours.init_weights()
    path.unlink()
    for i in range(4):
        setattr(ours, f'norm{i}', torch.nn.Identity())
    return ours, theirs


@pytest.mark.parametrize('size', [(224, 224), (132, 260), (228, 100), (20, 36), (97, 131)])
@torch.no_grad()
def test_features_equal_torchvisions_swin_t(swins, size):
    ours, theirs = swins
    image = torch.randn(1, 3, *size)
    # torchvision crops to whole patches. Like mmdet we pad, so that no pixel is lost.
    x = torch.nn.functional.pad(image, (0, -size[1] % 4, 0, -size[0] % 4))
    for i, feature in enumerate(ours(image)):
        x = theirs.features[2 * i : 2 * i + 2](x)
        torch.testing.assert_close(feature, x.permute(0, 3, 1, 2), atol=1e-4, rtol=0)


@pytest.mark.parametrize('bands', [1, 3, 13])
@pytest.mark.parametrize('size', [(1, 1), (33, 70)])
def test_any_bands_and_size(bands, size):
    encoder = MODELS.build(dict(type='mmringmo.RingMoLite', in_channels=bands, **TINY))
    maps = encoder(torch.randn(2, bands, *size))
    assert [m.shape for m in maps] == [
        (2, 16 << i, *(-(-side // (4 << i)) for side in size)) for i in range(4)
    ]
    assert all(m.is_contiguous() and m.isfinite().all() for m in maps)


@pytest.mark.parametrize('hf_branch', [*HF_BRANCHES, None])
@pytest.mark.parametrize('out_indices', [(0, 1, 2, 3), (1,), (-1,)])
def test_every_parameter_has_a_gradient_from_the_second_step(hf_branch, out_indices):
    encoder = RingMoLite(**TINY, hf_branch=hf_branch, out_indices=out_indices)
    optimiser = torch.optim.SGD(encoder.parameters(), lr=0.1)
    for _ in range(2):
        optimiser.zero_grad()
        sum((m * torch.randn_like(m)).mean() for m in encoder(torch.randn(2, 3, 40, 40))).backward()
        optimiser.step()
    assert [name for name, p in encoder.named_parameters() if not p.grad.any()] == []


@pytest.mark.parametrize('frozen_stages', [-1, 0, 1, 3, 4])
def test_frozen_stages_are_those_of_mmdets_swin(frozen_stages):
    swin = pytest.importorskip('mmdet.models.backbones.swin')
    theirs = swin.SwinTransformer(**TINY, frozen_stages=frozen_stages)
    theirs.train()
    ours = RingMoLite(**TINY, hf_branch=None, frozen_stages=frozen_stages).train()

    def frozen(model):
        return sorted(p.numel() for p in model.parameters() if not p.requires_grad)

    assert frozen(ours) == frozen(theirs)
    assert [stage.training for stage in ours.stages] == [stage.training for stage in theirs.stages]


def test_mmdets_weight_decay_keys_select_the_norms_and_the_position_tables():
    encoder = tiny_encoder()
    norms = [m for m in encoder.modules() if isinstance(m, torch.nn.LayerNorm)]
    named = dict(encoder.named_parameters())
    assert {p for name, p in named.items() if 'norm' in name} == {
        p for norm in norms for p in norm.parameters()
    }
    assert sum('relative_position_bias_table' in name for name in named) == 8


@pytest.mark.parametrize('frozen_stages', [-1, 1])
def test_checkpointing_keeps_less_and_gives_the_same_gradients(frozen_stages):
    def step(with_cp):
        encoder = tiny_encoder(with_cp=with_cp, frozen_stages=frozen_stages, drop_path_rate=0.5)
        kept = []
        with torch.autograd.graph.saved_tensors_hooks(lambda t: kept.append(t) or t, lambda t: t):
            loss = sum((m * torch.randn_like(m)).sum() for m in encoder(torch.randn(4, 3, 40, 36)))
        trained = [p for p in encoder.parameters() if p.requires_grad]
        return torch.autograd.grad(loss, trained), sum(t.numel() for t in kept)

    (plain, plain_kept), (recomputed, recomputed_kept) = step(False), step(True)
    assert_agree(recomputed, plain, 1e-6)
    assert recomputed_kept < plain_kept / 4


def test_bf16_gradients_on_a_cpu_follow_fp32_over_many_tokens():
    encoder = tiny_encoder(depths=(2, 1), num_heads=(1, 2), out_indices=(0, 1))
    x = torch.randn(8, 3, 200, 200)
    assert_agree(results(encoder, x, torch.bfloat16), results(encoder, x), 0.1)


@pytest.mark.parametrize('fused', [None, True])
def test_compiles_as_one_graph_with_unchanged_keys(fused):
    eager = tiny_encoder(depths=(2, 1), num_heads=(1, 2), out_indices=(0, 1), fused=fused)
    compiled, x = copy.deepcopy(eager), torch.randn(2, 3, 45, 38)
    torch.compiler.reset()
    compiled.compile(fullgraph=True, backend='eager')
    assert_agree(results(compiled, x), results(eager, x), 1e-5)
    assert list(compiled.state_dict()) == list(eager.state_dict())


def test_runs_with_neither_triton_nor_a_toolbox():
    code = """
import sys
sys.modules.update(dict.fromkeys(['triton', 'mmcv', 'mmdet', 'mmpretrain', 'mmseg']))
import torch
from mmringmo.models import RingMoLite
print(RingMoLite(3, 16, (2,), (1,), out_indices=(0,), fused=True)(torch.ones(1, 3, 8, 8))[0].shape)
"""
    done = subprocess.run([sys.executable, '-c', code], capture_output=True, text=True)
    assert '[1, 16, 2, 2]' in done.stdout, done.stderr


@pytest.mark.parametrize(
    'arguments',
    [
        dict(hf_branch='none'),
        dict(num_heads=(1, 2, 4)),
        dict(num_heads=(3, 2, 4, 8)),
        dict(num_heads=(0, 2, 4, 8)),
        dict(embed_dims=15, num_heads=(1, 1, 1, 1)),
        dict(out_indices=(4,)),
        dict(out_indices=()),
        dict(frozen_stages=5),
        dict(window_size=0),
        dict(drop_path_rate=1.5),
    ],
    ids=str,
)
def test_a_bad_argument_is_named(arguments):
    with pytest.raises(UserError, match=next(iter(arguments))):
        RingMoLite(**{**TINY, **arguments})


def test_a_wrong_number_of_bands_is_named():
    with pytest.raises(UserError, match=r'\(1, 4, 8, 8\).*in_channels'):
        tiny_encoder()(torch.zeros(1, 4, 8, 8))
