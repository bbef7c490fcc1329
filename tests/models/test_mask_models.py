"""What every segmentation and change model must do."""

import numpy as np
import pytest
import torch
from mmengine.model import MMDistributedDataParallel
from mmengine.optim import OptimWrapper, build_optim_wrapper

from mmringmo.engine.config import load_config
from mmringmo.errors import UserError
from mmringmo.manifest import IGNORE, IMAGENET_MEAN, IMAGENET_STD
from tests.support.masks import (
    HEADS,
    build_dataset,
    build_model,
    small_config,
    whole_batch,
    write_noise,
    write_prepared,
)

every_head = pytest.mark.parametrize('head', HEADS)


def backward(model, batch, dtype=torch.float32):
    with torch.autocast('cpu', torch.bfloat16, enabled=dtype == torch.bfloat16):
        loss, _ = model.parse_losses(model(**model.data_preprocessor(batch, True), mode='loss'))
    loss.backward()
    assert loss.isfinite()
    for name, parameter in model.named_parameters():
        # A parameter without a gradient would stop distributed training.
        assert not parameter.requires_grad or parameter.grad.isfinite().all(), name
    return loss


@pytest.mark.parametrize(
    ('name', 'count'),
    [
        ('deeplabv3plus_ringmo-lite_potsdam', 41_911_728),
        ('deeplabv3plus_ringmo-lite_isaid_paper', 41_911_728 + 10 * 513),
        ('diformer_ringmo-lite_levir-cd_paper', 54_230_630),
        ('light_ringmo-lite_levir-cd', 29_650_492),
    ],
)
def test_parameter_count(name, count):
    with torch.device('meta'):
        parameters = build_model(load_config(name)).named_parameters()
    assert sum(p.numel() for key, p in parameters if not key.startswith('auxiliary')) == count


@every_head
@pytest.mark.parametrize(
    ('bands', 'depth', 'dtype'),
    [(3, 'uint8', torch.bfloat16), (1, 'float32', torch.float32), (5, 'uint16', torch.float32)],
)
def test_any_size_and_bands(tmp_path, head, bands, depth, dtype):
    sizes = [(37, 70), (50, 21), (1, 3)]
    cfg = small_config(head, write_noise(tmp_path, HEADS[head][0], sizes, bands, depth))
    model = build_model(cfg)
    backward(model, whole_batch(cfg, 'train'), dtype)

    dataset = build_dataset(cfg, 'test')
    for i, size in enumerate(sizes):
        [result] = model.eval().test_step({key: [value] for key, value in dataset[i].items()})
        assert result.pred_sem_seg.shape == result.gt_sem_seg.shape == size


@every_head
def test_one_small_image_with_checkpointing_and_frozen_stages(tmp_path, head):
    cfg = small_config(head, write_noise(tmp_path, HEADS[head][0], [(16, 16)]))
    cfg.model.backbone.update(with_cp=True, frozen_stages=1)
    assert backward(build_model(cfg), whole_batch(cfg, 'train')) > 0


@every_head
def test_a_batch_of_ignored_pixels_has_no_loss(tmp_path, head):
    cfg = small_config(head, write_noise(tmp_path, HEADS[head][0], [(40, 40)] * 2))
    batch = whole_batch(cfg, 'train')
    for sample in batch['data_samples']:
        sample.gt_sem_seg.data.fill_(IGNORE)
    assert backward(build_model(cfg), batch, torch.bfloat16) == 0


@pytest.mark.parametrize('suffix', ['.png', '.tif'])
@pytest.mark.parametrize('head', ['deeplab', 'light'])
def test_colours_reach_the_encoder_as_rgb(tmp_path, head, suffix):
    task = HEADS[head][0]
    colours = np.uint8([[255, 0, 0], [0, 100, 200]][: 2 if task == 'change' else 1])
    sample = (*(np.tile(rgb, (32, 32, 1)) for rgb in colours), np.zeros((32, 32), np.uint8))
    cfg = small_config(head, write_prepared(tmp_path, task, [sample], suffix=suffix))
    cfg.model.data_preprocessor.jitter = 0
    model, seen = build_model(cfg), []
    model.backbone.register_forward_pre_hook(lambda _, args: seen.append(args[0][:, :, 0, 0]))
    backward(model, whole_batch(cfg, 'train'))
    model.eval().test_step(whole_batch(cfg, 'test'))
    expected = (colours - IMAGENET_MEAN) / IMAGENET_STD
    np.testing.assert_allclose(torch.stack(seen), [expected, expected], atol=1e-5)


def test_change_features_are_differences_of_separate_passes(tmp_path):
    model = build_model(small_config('light', write_noise(tmp_path, 'change', [(8, 8)]))).eval()
    first, second = torch.randn(2, 3, 3, 40, 56)
    maps = model.extract_feat(torch.cat([first, second], 1))
    for level, a, b in zip(maps, model.backbone(first), model.backbone(second), strict=True):
        torch.testing.assert_close(level, (a - b).abs(), atol=1e-4, rtol=0)


def test_diformer_names_heads_that_do_not_fit(tmp_path):
    cfg = small_config('diformer', write_noise(tmp_path, 'change', [(8, 8)]))
    cfg.model.decode_head.num_heads = (3, 6, 12, 24)
    with pytest.raises(UserError, match='num_heads'):
        build_model(cfg)


@every_head
def test_default_recipe_spares_norms_and_position_tables(tmp_path, head):
    cfg = small_config(head, write_noise(tmp_path, HEADS[head][0], [(8, 8)]))
    model = build_model(cfg)
    groups = build_optim_wrapper(model, cfg.optim_wrapper).optimizer.param_groups
    group_of = {parameter: group for group in groups for parameter in group['params']}
    for prefix, module in model.named_modules():
        for name, parameter in module.named_parameters(recurse=False):
            norm = isinstance(module, torch.nn.LayerNorm | torch.nn.BatchNorm2d)
            spared = norm or name.endswith('table')
            assert (group_of[parameter]['weight_decay'] == 0) == spared, (prefix, name)
            if not spared:
                rate = 1e-4 if prefix.startswith('backbone') else 1e-3
                assert group_of[parameter]['lr'] == pytest.approx(rate), (prefix, name)


@pytest.mark.parametrize(
    ('name', 'optimizer'),
    [
        (
            f'deeplabv3plus_ringmo-lite_{data}',
            dict(type='SGD', lr=5e-4, momentum=0.99, weight_decay=1e-4),
        )
        for data in ('isaid', 'potsdam')
    ]
    + [('diformer_ringmo-lite_levir-cd', dict(type='AdamW', lr=1e-4, weight_decay=0.01))],
)
def test_paper_recipe_inherits_nothing_of_the_default_optimiser(name, optimizer):
    wrapper = load_config(f'{name}_paper').optim_wrapper
    assert wrapper.optimizer == optimizer
    assert not wrapper.paramwise_cfg


@every_head
def test_distributed_training_needs_no_extra_setting(tmp_path, head):
    cfg = small_config(head, write_noise(tmp_path, HEADS[head][0], [(16, 16)] * 2))
    cfg.model.backbone.with_cp = True
    model = build_model(cfg)
    before = next(model.parameters()).clone()
    optimiser = OptimWrapper(torch.optim.SGD(model.parameters(), lr=0.1))
    # One process is enough: the second step raises if a gradient came twice or never.
    torch.distributed.init_process_group('gloo', f'file://{tmp_path}/store', rank=0, world_size=1)
    try:
        wrapped = MMDistributedDataParallel(model, broadcast_buffers=False)
        for _ in range(2):
            wrapped.train_step(whole_batch(cfg, 'train'), optimiser)
    finally:
        torch.distributed.destroy_process_group()
    assert not torch.equal(before, next(model.parameters()))
