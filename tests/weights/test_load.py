import argparse
import functools
import http.server
import os
import threading

import pytest
import timm
import torch
import torchvision
from mmengine import ConfigDict
from mmengine.logging import HistoryBuffer
from safetensors.torch import save_file

from mmringmo.errors import UserError
from mmringmo.models import RingMoLite
from mmringmo.weights.read import read_checkpoint

WIDTH, DEPTHS, HEADS = 8, [2, 2, 2, 2], [1, 2, 2, 4]
IMAGE = torch.randn(1, 3, 448, 448, generator=torch.Generator().manual_seed(0))


def encoder(checkpoint=None, prefix=None, **kwargs):
    init_cfg = checkpoint and dict(type='Pretrained', checkpoint=str(checkpoint), prefix=prefix)
    kwargs = dict(embed_dims=WIDTH, depths=DEPTHS, num_heads=HEADS) | kwargs
    model = RingMoLite(init_cfg=init_cfg, **kwargs)
    model.init_weights()
    return model.eval()


def randomised(model):
    torch.manual_seed(0)
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    model.eval()
    return model


def stage_maps(model, stages, image=IMAGE):
    """What `stages` return, as (N, tokens, C)."""
    maps = []
    for stage in stages:
        stage.register_forward_hook(lambda _, __, out: maps.append(out))
    with torch.no_grad():
        model(image)
    maps = [m[0] if isinstance(m, tuple) else m for m in maps]
    return [m.flatten(1, -2) for m in maps]


def from_timm():
    model = timm.models.SwinTransformer(448, embed_dim=WIDTH, depths=DEPTHS, num_heads=HEADS)
    return model, model.layers


def from_torchvision(window=7):
    model = torchvision.models.SwinTransformer([4, 4], WIDTH, DEPTHS, HEADS, [window, window])
    return model, model.features[1::2]


def from_mmdet():
    from mmdet.models import SwinTransformer

    model = SwinTransformer(embed_dims=WIDTH, depths=DEPTHS, num_heads=HEADS)
    return model, [stage.blocks[-1] for stage in model.stages]


def from_mmseg():
    from mmseg.models.backbones import SwinTransformer

    model = SwinTransformer(embed_dims=WIDTH, depths=DEPTHS, num_heads=HEADS)
    return model, [stage.blocks[-1] for stage in model.stages]


def from_mmpretrain():
    from mmpretrain.models import SwinTransformer

    model = SwinTransformer(dict(embed_dims=WIDTH, depths=DEPTHS, num_heads=HEADS), img_size=448)
    return model, [stage.blocks[-1] for stage in model.stages]


def microsoft_names(state):
    """In timm a stage starts with its merging layer; in Microsoft's it ends with the next."""
    for i in (1, 2, 3):
        old, new = f'layers.{i}.downsample', f'layers.{i - 1}.downsample'
        state = {key.replace(old, new): value for key, value in state.items()}
    return state


def saved(tmp_path, content, name='weights.pth', **kwargs):
    torch.save(content, tmp_path / name, **kwargs)
    return tmp_path / name


def assert_same_stages(ours, source, stages):
    for got, expected in zip(
        stage_maps(ours, ours.stages), stage_maps(source, stages), strict=True
    ):
        torch.testing.assert_close(got, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    'build', [from_timm, from_torchvision, from_mmdet, from_mmseg, from_mmpretrain]
)
def test_all_stages_equal_the_source_model(build, tmp_path):
    source, stages = build()
    ours = encoder(saved(tmp_path, randomised(source).state_dict()))
    assert_same_stages(ours, source, stages)


def test_output_norms_load(tmp_path):
    detector = randomised(from_mmdet()[0])
    ours = encoder(saved(tmp_path, detector.state_dict()))
    torch.testing.assert_close(list(ours(IMAGE)), detector(IMAGE), atol=1e-4, rtol=1e-4)
    classifier = randomised(from_timm()[0])
    ours = encoder(saved(tmp_path, classifier.state_dict()))
    assert torch.equal(ours.norm3.weight, classifier.norm.weight)


def test_microsoft_layout_in_the_legacy_file_format(tmp_path):
    source, stages = from_timm()
    state = microsoft_names(randomised(source).state_dict())
    state['layers.0.blocks.1.attn_mask'] = torch.zeros(64, 49, 49)
    content = {'model': state, 'config': argparse.Namespace(lr=1)}
    path = saved(tmp_path, content, _use_new_zipfile_serialization=False)
    assert_same_stages(encoder(path), source, stages)


@pytest.mark.parametrize('container', [None, 'model', 'state_dict'])
@pytest.mark.parametrize('prefix', ['', 'module.', 'backbone.', 'encoder.', 'module.backbone.'])
def test_containers_and_prefixes(container, prefix, tmp_path, monkeypatch):
    log = []
    monkeypatch.setattr('mmringmo.weights.load.print_log', lambda text, **_: log.append(text))
    source = randomised(encoder())
    state = {prefix + key: value for key, value in source.state_dict().items()}
    state['head.weight'] = torch.ones(3)
    extras = {'meta': ConfigDict(a=1), 'log': HistoryBuffer([1.0], [1])}
    ours = encoder(saved(tmp_path, {container: state, **extras} if container else state))
    torch.testing.assert_close(ours.state_dict(), source.state_dict(), atol=0, rtol=0)
    assert 'Loaded 100.00% of the encoder' in log[0]


@pytest.mark.parametrize('index_buffers', [False, True])
def test_simmim_with_another_window(index_buffers, tmp_path):
    source = timm.models.SwinTransformer(
        192, embed_dim=WIDTH, depths=DEPTHS, num_heads=HEADS, window_size=6
    )
    state = {f'encoder.{k}': v for k, v in microsoft_names(source.state_dict()).items()}
    table = 'encoder.layers.0.blocks.0.attn.relative_position_bias_table'
    state[table] = torch.arange(11.0).repeat_interleave(11)[:, None]  # rises with the row offset
    state |= {'encoder.mask_token': torch.ones(1, 1, WIDTH), 'decoder.0.weight': torch.ones(2)}
    if index_buffers:
        state[table.replace('bias_table', 'index')] = torch.zeros(36, 36, dtype=torch.long)
    ours = encoder(saved(tmp_path, {'model': state}))
    grid = ours.stages[0].blocks[0].attn.relative_position_bias_table.detach().view(13, 13)
    torch.testing.assert_close(grid, grid[:, :1].expand(13, 13))
    assert (grid[:, 0].diff() > 0).all()
    assert grid[6, 6] == pytest.approx(5)


@pytest.mark.parametrize('bands', [1, 2, 4, 5])
def test_a_grey_image_gives_the_same_features_at_any_band_count(bands, tmp_path):
    source = randomised(encoder())
    ours = encoder(saved(tmp_path, source.state_dict()), in_channels=bands)
    grey = IMAGE[:, :1, :40, :40]
    expected = source(grey.repeat(1, 3, 1, 1))
    torch.testing.assert_close(ours(grey.repeat(1, bands, 1, 1)), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ('kwargs', 'message'),
    [
        (dict(depths=[2, 2, 4, 2]), 'does not cover'),
        (dict(depths=[2, 2, 1, 2]), 'another architecture'),
        (dict(hf_branch=None), 'another architecture'),
        (dict(hf_branch='dense'), 'does not fit'),
        (dict(embed_dims=16), 'does not fit'),
        (dict(num_heads=[2, 2, 2, 4]), 'does not fit'),
    ],
)
def test_another_architecture_is_refused(kwargs, message, tmp_path):
    with pytest.raises(UserError, match=message):
        encoder(saved(tmp_path, encoder().state_dict()), **kwargs)


def test_unrelated_and_damaged_files_are_refused(tmp_path):
    with pytest.raises(UserError, match='holds no Swin'):
        encoder(saved(tmp_path, torch.nn.Linear(2, 2).state_dict()))
    whole = saved(tmp_path, encoder().state_dict()).read_bytes()
    for content in (b'', b'<html>Not found</html>', whole[: len(whole) // 2]):
        (tmp_path / 'bad.pth').write_bytes(content)
        with pytest.raises(UserError, match=r'bad\.pth is not a readable checkpoint'):
            encoder(tmp_path / 'bad.pth')
    with pytest.raises(UserError, match=r'absent\.pth'):
        encoder(tmp_path / 'absent.pth')


def test_several_encoders_need_a_prefix(tmp_path):
    student, teacher = encoder().state_dict(), randomised(encoder()).state_dict()
    state = {f'student.{k}': v for k, v in student.items()}
    path = saved(tmp_path, state | {f'teacher.{k}': v for k, v in teacher.items()})
    with pytest.raises(UserError, match='several encoders'):
        encoder(path)
    torch.testing.assert_close(encoder(path, prefix='teacher').state_dict(), teacher)


def test_a_checkpoint_runs_no_code(tmp_path):
    marker = tmp_path / 'ran'

    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(marker),)

    meta = {'cfg': f'import os; os.mkdir({str(marker)!r})', 'extra': MakesFolder()}
    path = saved(tmp_path, {'state_dict': encoder().state_dict(), 'meta': meta})
    encoder(path)
    assert not marker.exists()
    torch.load(path, weights_only=False)
    assert marker.exists()


@pytest.mark.filterwarnings('ignore::DeprecationWarning')
def test_a_torchscript_program_is_refused(tmp_path):
    torch.jit.trace(torch.nn.Linear(2, 2), torch.ones(2)).save(tmp_path / 'program.pt')
    with pytest.raises(UserError, match='TorchScript'):
        read_checkpoint(tmp_path / 'program.pt')


def test_urls_with_one_file_name_are_cached_apart(tmp_path, monkeypatch):
    monkeypatch.setenv('TORCH_HOME', str(tmp_path / 'cache'))
    states = {'a': encoder().state_dict(), 'b': randomised(encoder()).state_dict()}
    for name, state in states.items():
        (tmp_path / name).mkdir()
        save_file(state, tmp_path / name / 'model.safetensors')
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(('127.0.0.1', 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        site = f'http://127.0.0.1:{server.server_port}'
        for name, state in states.items():
            ours = encoder(f'{site}/{name}/model.safetensors')
            torch.testing.assert_close(ours.state_dict(), state)
        with pytest.raises(UserError, match='could not be downloaded'):
            encoder(f'{site}/absent.pth')
        server.shutdown()


def test_the_hub_copies_of_imagenet_swin_t_give_timms_features():
    full = dict(embed_dims=96, depths=[2, 2, 6, 2], num_heads=[3, 6, 12, 24])
    name = 'swin_tiny_patch4_window7_224.ms_in1k'
    try:
        encoders = [
            encoder(f'hf://{repository}', **full)
            for repository in (f'timm/{name}', 'microsoft/swin-tiny-patch4-window7-224')
        ]
    except UserError as error:
        if 'could not be downloaded' not in str(error):
            raise
        pytest.skip(str(error))
    image = IMAGE[..., :224, :224]
    with torch.no_grad():
        expected = timm.create_model(name, pretrained=True).eval().forward_features(image)
        for ours in encoders:
            got = ours(image)[-1].permute(0, 2, 3, 1)
            torch.testing.assert_close(got, expected, atol=1e-3, rtol=1e-3)
