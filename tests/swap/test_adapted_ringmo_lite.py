import pytest
import torch

from mmringmo.errors import UserError
from mmringmo.models import RingMoLite
from mmringmo.registry import MODELS

SMALL = dict(embed_dims=8, depths=(1, 1, 1, 1), num_heads=(1, 1, 1, 1), drop_path_rate=0.0)


def adapted(channels, strides, **more):
    shape = dict(out_channels=channels, out_strides=strides)
    return MODELS.build(dict(type='mmringmo.AdaptedRingMoLite', **shape, **SMALL, **more))


def test_maps_have_the_asked_channels_and_strides_at_an_odd_size():
    maps = adapted((5, 6, 7, 9), (2, 8, 16, 64))(torch.randn(2, 3, 75, 130))
    assert [x.shape[1:] for x in maps] == [(5, 38, 65), (6, 10, 17), (7, 5, 9), (9, 2, 3)]


def test_one_shallow_map_trains_the_whole_encoder():
    encoder = adapted((5,), (8,))
    encoder(torch.randn(1, 3, 64, 64))[0].square().sum().backward()
    assert len(encoder.stages) == 4
    assert [name for name, p in encoder.named_parameters() if p.grad is None] == []


@pytest.mark.parametrize('source', [lambda: RingMoLite(**SMALL), lambda: adapted((3,), (4,))])
def test_weights_load_and_adapters_keep_their_start(source):
    state = source().state_dict()
    torch.save(state, 'start.pth')
    encoder = adapted((5,), (16,), init_cfg=dict(type='Pretrained', checkpoint='start.pth'))
    start = encoder.adapters[0][0].weight.clone()
    encoder.init_weights()
    key = 'stages.3.blocks.0.attn.qkv.weight'
    assert torch.equal(encoder.state_dict()[key], state[key])
    assert torch.equal(encoder.adapters[0][0].weight, start)


@pytest.mark.parametrize('channels, strides', [((5, 6), (8,)), ((), ()), ((5,), (0,))])
def test_bad_shapes_are_named(channels, strides):
    with pytest.raises(UserError, match='out_strides'):
        adapted(channels, strides)
