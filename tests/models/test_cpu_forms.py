"""The encoder's fast forms for a CPU, against its plain reference."""

import copy
import pickle
import random

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from mmringmo.models.fifb import FIFB, HF_BRANCHES
from mmringmo.ops import strips, window_groups
from tests.support.encoders import (
    assert_agree,
    outputs_and_gradients,
    randomise,
    skip_without_kernels,
    tiny_encoder,
)

SHORT = dict(depths=(2, 2), num_heads=(1, 2), out_indices=(0, 1))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(params=['whole', 'pieces'])
def pieces(request, monkeypatch):
    """Small maps, taken whole or cut up as large ones are."""
    if request.param == 'pieces':
        monkeypatch.setattr(strips, '_THREAD_BYTES', 2**12 // torch.get_num_threads())
        monkeypatch.setattr(window_groups, '_MIN_TOKENS', 1)


def pair(**arguments):
    return [tiny_encoder(**arguments, fused=fused).eval() for fused in (None, False)]


def operations(function):
    with torch.autograd.profiler.profile() as profile:
        function()
    return {event.name for event in profile.function_events}


@pytest.mark.parametrize('seed', range(12))
def test_random_shapes_in_outputs_and_gradients(seed, pieces):
    draw = random.Random(seed).randint
    reading = ['depthwise', *HF_BRANCHES, None][seed % 5]
    fast, plain = pair(**SHORT, window_size=draw(1, 8), hf_branch=reading)
    height, width = [(28, 28), (1, 1), (56, 112)][seed] if seed < 3 else (draw(2, 150), draw(2, 90))
    x = torch.randn(draw(1, 3), 3, width, height).mT
    results, expected = (
        outputs_and_gradients(encoder, x, parameters=list(encoder.parameters()))
        for encoder in (fast, plain)
    )
    assert_agree(results, expected, 1e-4)
    with torch.no_grad():
        assert_agree(fast(x), expected[:2], 1e-5)


@pytest.mark.parametrize('dtype', [torch.bfloat16, torch.float16, torch.float64], ids=str)
@torch.inference_mode()
def test_other_precisions(dtype, pieces):
    (fast, plain), x = pair(**SHORT), torch.randn(2, 3, 75, 50)
    expected, tolerance = plain(x), max(4 * torch.finfo(dtype).eps, 1e-5)
    skip_without_kernels(dtype)
    if dtype != torch.float64:
        with torch.autocast('cpu', dtype):
            assert [y.dtype for y in fast(x)] == [y.dtype for y in plain(x)]
            assert_agree(fast(x), expected, tolerance)
    assert_agree(fast.to(dtype)(x.to(dtype)), expected, tolerance)


@pytest.mark.parametrize('offset', [-256, -96, 0, 96, 256])
@torch.no_grad()
def test_bf16_scores_beyond_the_range_of_exp(offset):
    fast, plain = (randomise(FIFB(16, 2, fused=fused)).bfloat16() for fused in (None, False))
    fast.attn.relative_position_bias_table[:, 0] += offset
    plain.load_state_dict(fast.state_dict())
    x = torch.randn(1, 7, 9, 16).bfloat16()
    assert_agree([fast(x)], [plain(x)], 0.03)


@pytest.mark.parametrize('dtype', [torch.float32, torch.bfloat16], ids=str)
@torch.no_grad()
def test_nan_stays_in_its_image_and_the_input_is_untouched(dtype, pieces):
    block = randomise(FIFB(16, 2, shifted=True)).to(dtype)
    x = torch.randn(3, 19, 10, 16).to(dtype)
    x[1, 3, 3] = torch.nan
    before = x.clone()
    assert block(x).isnan().flatten(1).any(1).tolist() == [False, True, False]
    torch.testing.assert_close(x, before, rtol=0, atol=0, equal_nan=True)


@torch.no_grad()
def test_results_follow_the_weights_however_they_change():
    (fast, plain), x = pair(**SHORT), torch.randn(1, 3, 60, 60)
    fast(x)
    randomise(plain, seed=1)
    for ours, theirs in zip(fast.parameters(), plain.parameters(), strict=True):
        ours.data.copy_(theirs)  # as EMA hooks do; PyTorch records no change
    for encoder in fast, copy.deepcopy(fast), pickle.loads(pickle.dumps(fast)):
        assert_agree(encoder(x), plain(x), 1e-5)


@torch.no_grad()
def test_stochastic_depth_needs_no_gradients():
    x, results = torch.randn(4, 3, 40, 40), []
    for encoder in pair(**SHORT, drop_path_rate=0.5):
        torch.manual_seed(0)
        results.append(encoder.train()(x))
    assert_agree(*results, 1e-5)


@torch.no_grad()
def test_the_fast_forms_are_the_default_and_false_turns_them_off():
    (fast, plain), x = pair(**SHORT), torch.randn(1, 3, 60, 60)
    marks = {'aten::scaled_dot_product_attention', 'mkldnn::_linear_pointwise'}
    assert 'aten::scaled_dot_product_attention' in operations(lambda: fast(x))
    assert not marks & operations(lambda: plain(x))


@torch.no_grad()
@pytest.mark.filterwarnings('ignore::torch.jit.TracerWarning')
def test_tracers_and_counters_see_the_plain_operations():
    (fast, plain), x = pair(**SHORT), torch.randn(1, 3, 60, 60)
    counts = []
    for encoder in fast, plain:
        with FlopCounterMode(display=False) as counter:
            encoder(x)
        counts.append(counter.get_total_flops())
    assert counts[0] == counts[1]
    graph = str(torch.jit.trace(fast, x, check_trace=False).inlined_graph)
    assert 'mkldnn::' not in graph
    assert 'scaled_dot_product_attention' not in graph
    torch.compiler.reset()
    assert_agree(torch.compile(fast, fullgraph=True, backend='eager')(x), plain(x), 1e-6)
