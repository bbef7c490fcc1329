"""The Triton kernels against the reference functions in fp64: on a GPU, else in the interpreter."""

import os
import random
from collections import Counter
from functools import partial

import pytest
import torch
import torch.nn.functional as F

from mmringmo.ops import high_frequency, window_attention
from mmringmo.ops.dispatch import use_kernels
from mmringmo.ops.tokenwise import kernels_for
from tests.support.encoders import assert_agree, outputs_and_gradients, tiny_encoder

pytest.importorskip('triton', minversion='3.6')

INTERPRETED = os.environ.get('TRITON_INTERPRET') == '1'
ON_GPU = torch.cuda.is_available() and not INTERPRETED
DEVICE = 'cuda' if ON_GPU else 'cpu'
TOLERANCES = {torch.float32: 2e-5, torch.float16: 2e-3, torch.bfloat16: 2e-2}
DTYPES = list(TOLERANCES)[: 3 if ON_GPU else 2]  # the interpreter is wrong in bf16

if not (ON_GPU or INTERPRETED):
    pytest.skip('test_kernels_interpreted.py runs these here', allow_module_level=True)
gpu_only = pytest.mark.skipif(not ON_GPU, reason='needs a GPU')


@pytest.fixture(autouse=True)
def launches(monkeypatch):
    """Count the kernels' launches, and poison new memory so that an unwritten element shows."""
    from mmringmo.ops.kernels import high_frequency, tokenwise, window_attention

    counts = Counter()
    for module in high_frequency, tokenwise, window_attention:
        for name, kernel in vars(module).items():
            if name.endswith(('_forward', '_backward')):
                hooks = [lambda *_, name=name, **__: counts.update([name])]
                monkeypatch.setattr(kernel, 'pre_run_hooks', hooks)
    monkeypatch.setattr(torch.backends.cudnn, 'allow_tf32', False)
    torch.manual_seed(0)
    torch.use_deterministic_algorithms(True, warn_only=True)  # fills `empty` tensors with NaN
    yield counts
    torch.use_deterministic_algorithms(False)


def check(function, inputs, dtype):
    """Maps are stored in `dtype` and parameters in fp32, as under autocast."""
    fused = partial(function, fused=True)
    results = outputs_and_gradients(fused, *(x.to(DEVICE) for x in inputs))
    exact = outputs_and_gradients(partial(function, fused=False), *(x.double() for x in inputs))
    assert [x.dtype for x in results] == [dtype, *(x.dtype for x in inputs)]
    assert_agree(results, exact, TOLERANCES[dtype])


def attention(n, height, width, heads=2, dim=16, window=7, shift=3, dtype=torch.float32):
    qkv = torch.randn(n, height, width, 3 * heads * dim).to(dtype)
    inputs = [qkv, torch.randn(3 * heads * dim), torch.randn((2 * window - 1) ** 2, heads)]
    return partial(window_attention.window_attention, window=window, shift=shift), inputs


def branch(n, height, width, half=24, dtype=torch.float32, groups=None):
    maps = [torch.randn(n, height, width, 2 * half).to(dtype) for _ in range(2)]
    shapes = [(half, half // (groups or half), k, k) for k in (1, 3, 1)] + [(half,)]
    return high_frequency.add_high_frequency, maps + [torch.randn(shape) for shape in shapes]


def norm_linear(n, height, width, channels=96, dtype=torch.float32, bias=True):
    def function(x, gain, offset, weight, bias=None, *, fused):
        if fused:
            return kernels_for(fused, x).norm_linear(x, gain, offset, 1e-3, weight, bias)
        return F.linear(F.layer_norm(x, gain.shape, gain, offset, 1e-3), weight, bias)

    x = (3 + torch.randn(n, height, width, channels)).to(dtype)
    return function, [x, *map(torch.randn, [channels, channels, (24, channels), 24][: 3 + bias])]


def gelu_linear(n, height, width, channels=96, dtype=torch.float32):
    def function(x, weight, bias, *, fused):
        if fused:
            return kernels_for(fused, x).gelu_linear(x, weight, bias)
        return F.linear(F.gelu(x), weight, bias)

    x = (2 * torch.randn(n, height, width, channels)).to(dtype)
    return function, [x, torch.randn(24, channels), torch.randn(24)]


FIRST_STAGE = [
    partial(attention, heads=3, dim=32),
    partial(branch, half=48),
    norm_linear,
    gelu_linear,
]


def strided(x):
    return x.transpose(0, -1).contiguous().transpose(0, -1)


@pytest.mark.parametrize('dtype', DTYPES, ids=str)
@pytest.mark.parametrize(
    'case',
    [
        dict(n=1, height=7, width=7, dim=32),
        dict(n=1, height=14, width=14, heads=3, dim=32, shift=0),
        dict(n=1, height=14, width=14),
        dict(n=2, height=9, width=13, heads=3, dim=32),
        dict(n=1, height=8, width=10, shift=0),
        dict(n=2, height=5, width=15, heads=1),
        dict(n=2, height=1, width=2, heads=9),
        dict(n=1, height=9, width=16, window=8, shift=4),
    ],
    ids=lambda case: '-'.join(map(str, case.values())),
)
def test_attention(case, dtype, launches):
    check(*attention(**case, dtype=dtype), dtype)
    assert launches == {'attention_forward': 1, 'attention_backward': 1}


@pytest.mark.parametrize('dtype', DTYPES, ids=str)
@pytest.mark.parametrize('case', [(2, 9, 11, 48), (3, 1, 1, 8), (2, 1, 9, 24), (2, 5, 1, 192)])
def test_high_frequency(case, dtype, launches):
    check(*branch(*case, dtype=dtype), dtype)
    assert launches == {'high_frequency_forward': 1, 'high_frequency_backward': 1}


@pytest.mark.parametrize('dtype', DTYPES, ids=str)
@pytest.mark.parametrize('case', [(2, 9, 5, 96), (1, 1, 1, 16), (3, 7, 9, 10), (1, 2, 3, 1536)])
def test_linear_after_norm_and_gelu(case, dtype, launches):
    check(*norm_linear(*case, dtype=dtype, bias=case[0] > 1), dtype)
    check(*gelu_linear(*case, dtype=dtype), dtype)
    assert launches == {'layer_norm_forward': 1, 'layer_norm_backward': 1, 'gelu_backward': 1}


def test_an_fp32_map_is_normalised_into_the_autocast_precision():
    function, inputs = norm_linear(1, 3, 5)
    check(torch.autocast(DEVICE, torch.float16)(function), inputs, torch.float16)


@pytest.mark.parametrize('seed', range(20 if ON_GPU else 4))
def test_random_shapes_that_are_not_contiguous(seed, launches):
    draw = random.Random(seed).randint
    size, window = (draw(1, 2), draw(1, 11), draw(2, 11)), draw(4, 8)
    for function, inputs in [
        attention(*size, window=window, shift=window // 2),
        branch(*size, 8),
        norm_linear(*size, draw(3, 200)),
        gelu_linear(*size, draw(3, 200)),
    ]:

        def transposed(*inputs, function=function, fused):  # its gradient arrives strided too
            return function(*inputs, fused=fused).transpose(1, 3)

        check(transposed, list(map(strided, inputs)), torch.float32)
    assert list(launches.values()) == [1] * 7


@pytest.mark.parametrize('levels', [1, 3])
def test_ties_in_the_pool_go_where_pytorch_sends_them(levels):
    function, inputs = branch(2, 6, 5, 8)
    inputs[1] = -1.0 - torch.randint_like(inputs[1], levels)  # negative: padding must not win
    check(function, inputs, torch.float32)


def test_nan_spreads_as_in_pytorch_and_inference_keeps_nothing(launches):
    function, inputs = branch(2, 4, 5, 8)
    inputs[1][0, 3, 2] = torch.nan
    out = function(*(x.to(DEVICE) for x in inputs), fused=True)
    torch.testing.assert_close(out.cpu(), function(*inputs, fused=False), equal_nan=True)
    assert launches == {'high_frequency_forward': 1}


def test_large_scores_stay_finite():
    function, inputs = attention(1, 8, 8, heads=1)
    inputs[0] *= 10  # scores of several hundred outweigh the shift's mask, as in every Swin
    results = outputs_and_gradients(partial(function, fused=True), *(x.to(DEVICE) for x in inputs))
    assert_agree(results, outputs_and_gradients(partial(function, fused=False), *inputs), 1e-3)


def test_other_shapes_fall_back_to_the_reference(launches):
    for function, inputs in [
        attention(1, 9, 9, dim=8),
        attention(1, 9, 9, dim=24),
        attention(1, 13, 13, window=12, shift=6),
        branch(1, 4, 4, half=6),
        branch(1, 4, 4, groups=1),
    ]:
        check(function, inputs, torch.float32)
    assert not use_kernels(True, torch.ones(1, dtype=torch.float64, device=DEVICE))
    assert not kernels_for(True, torch.ones(1, 4097, device=DEVICE))
    assert not launches


@pytest.mark.parametrize('dtype', DTYPES, ids=str)
def test_whole_encoder_under_autocast_with_checkpointing(dtype, launches):
    def run(fused, dtype):
        encoder = tiny_encoder(depths=(2, 2, 1, 1), fused=fused, with_cp=fused).to(DEVICE)
        autocast = torch.autocast(DEVICE, dtype, enabled=dtype != torch.float32)
        return outputs_and_gradients(autocast(encoder), x, parameters=list(encoder.parameters()))

    x = torch.randn(1, 3, 35, 61, device=DEVICE)
    # Rounding changes some of the pool's winners, which moves whole gradients.
    tolerance = {torch.float32: 1e-4, torch.float16: 0.1, torch.bfloat16: 0.4}[dtype]
    assert_agree(run(True, dtype), run(False, torch.float32), tolerance)
    assert launches['attention_backward'] == launches['high_frequency_backward'] == 6
    assert (launches['gelu_backward'], launches['layer_norm_backward']) == (6, 2 * 6 + 3)


@gpu_only
@pytest.mark.parametrize('dtype', DTYPES, ids=str)
@pytest.mark.parametrize('make', FIRST_STAGE)
def test_a_map_that_fills_the_gpu_is_right_and_repeats_exactly(make, dtype):
    function, inputs = make(4, 130, 141, dtype=dtype)
    check(function, inputs, dtype)
    inputs = [x.cuda() for x in inputs]
    first, second = (outputs_and_gradients(partial(function, fused=True), *inputs) for _ in (1, 2))
    assert all(map(torch.equal, first, second))


@gpu_only
@pytest.mark.parametrize('make', FIRST_STAGE)
def test_offsets_past_32_bits(make):
    torch.cuda.empty_cache()
    if torch.cuda.mem_get_info()[0] < 32 * 2**30:
        pytest.skip('needs 32 GiB of free GPU memory')
    function, inputs = make(1, 100, 100, dtype=torch.float16)

    def last_image(copies):
        tensors = [x.cuda() for x in inputs]
        tensors = [x.repeat(copies, 1, 1, 1) if x.dtype == torch.half else x for x in tensors]
        maps = [x.requires_grad_() for x in tensors if x.dtype == torch.half]
        out = function(*tensors, fused=True)
        return [x[-1].clone() for x in (out, *torch.autograd.grad(out, maps, out.detach()))]

    # The matrix products may sum in another order for another size.
    assert_agree(last_image(2**31 // inputs[0].numel() + 2), last_image(1), 2e-3)
