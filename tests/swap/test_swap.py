"""What a swapped config does, seen in the model and optimiser that mmengine builds from it."""

import copy
from pathlib import Path

import pytest
import torch
from mmengine import Config
from mmengine.model import revert_sync_batchnorm
from mmengine.optim import build_optim_wrapper
from mmengine.registry import MODELS, DefaultScope

from mmringmo.swap import DoesNotBuild, DoesNotFit, NotPlain, source, swap

RESNET = 'mmpretrain::resnet/resnet18_8xb32_in1k.py'
FCN = 'mmseg::fcn/fcn_r18-d8_4xb2-80k_cityscapes-512x1024.py'
RETINANET = 'mmdet::retinanet/retinanet_r18_fpn_1x_coco.py'


def swapped(config, extra=''):
    """`extra` is the text of a user's config that inherits `config`."""
    if extra:
        Path('mine.py').write_text(f'_base_ = {str(source.locate(config))!r}\n{extra}\n')
    result = swap('mine.py' if extra else config, 'out.py')
    return result, Config.fromfile('out.py')


def built(cfg):
    model = copy.deepcopy(cfg.model)
    model.setdefault('data_preprocessor', cfg.get('data_preprocessor'))
    with DefaultScope.overwrite_default_scope(cfg.default_scope):
        return revert_sync_batchnorm(MODELS.build(model))


def rates_and_decays(cfg):
    model = built(cfg)
    groups = build_optim_wrapper(model, cfg.optim_wrapper).optimizer.param_groups
    settings = {p: (g['lr'], g['weight_decay']) for g in groups for p in g['params']}
    return model, {name: settings[p] for name, p in model.named_parameters() if p.requires_grad}


@pytest.mark.parametrize(
    'config, extra',
    [
        ('mmdet::retinanet/retinanet_r50-caffe_fpn_1x_coco.py', ''),
        ('mmdet::yolox/yolox_tiny_8xb8-300e_coco.py', ''),  # raw pixels
        (RESNET, 'data_preprocessor = dict(mean=[0, 0, 0], std=[255, 255, 255], to_rgb=False)'),
    ],
)
def test_pure_red_reaches_the_encoder_standardised_in_channel_0(config, extra):
    red = torch.zeros(3, 32, 32, dtype=torch.uint8)
    red[2] = 255  # as OpenCV reads it
    seen = built(swapped(config, extra)[1]).data_preprocessor(dict(inputs=[red]))['inputs']
    expected = [(1 - 0.485) / 0.229, -0.456 / 0.224, -0.406 / 0.225]
    assert seen[0, :, 0, 0].tolist() == pytest.approx(expected, abs=1e-4)


def test_data_that_is_rgb_already_keeps_its_scaling():
    config = 'mmpretrain::resnet/resnet18_8xb16_cifar10.py'
    result, cfg = swapped(config)
    assert cfg.data_preprocessor == Config.fromfile(source.locate(config)).data_preprocessor
    assert 'scaling is kept' in str(result)


def test_bands_checkpointing_and_a_fresh_run_carry_over():
    result, cfg = swapped(
        FCN,
        'model = dict(backbone=dict(in_channels=4, with_cp=True), data_preprocessor=dict('
        'mean=[900.0], std=[400.0], bgr_to_rgb=False))\n'
        "load_from, resume, work_dir = 'old.pth', True, 'runs/old'",
    )
    assert (cfg.model.backbone.in_channels, cfg.model.backbone.with_cp) == (4, True)
    assert cfg.model.data_preprocessor.mean == [900.0]
    assert '4 bands' in str(result)
    assert (cfg.load_from, cfg.resume, cfg.work_dir) == (None, False, 'work_dirs/out')
    assert cfg.model.pretrained is None
    assert cfg.param_scheduler[0].eta_min == pytest.approx(cfg.optim_wrapper.optimizer.lr / 100)


@pytest.mark.parametrize(
    'config, encoder_lr',
    [(FCN, 1e-4), ('mmdet::detr/detr_r18_8xb2-500e_coco.py', 1e-5)],  # SGD; AdamW with a slow part
)
def test_the_optimiser_spares_norms_and_tables(config, encoder_lr):
    result, cfg = swapped(config)
    model, settings = rates_and_decays(cfg)
    assert cfg.optim_wrapper.optimizer.type == 'AdamW'
    assert result.parameters[1] == sum(p.numel() for p in model.parameters())
    for name, _ in model.backbone.named_parameters(prefix='backbone'):
        is_norm = isinstance(model.get_submodule(name.rpartition('.')[0]), torch.nn.LayerNorm)
        lr, decay = settings[name]
        assert lr == pytest.approx(encoder_lr), name
        assert (decay == 0) == (is_norm or name.endswith('table')), name
    assert {lr for name, (lr, _) in settings.items() if '_head' in name} == {1e-4}


def test_a_vit_loses_its_pyramid_neck_and_its_layer_decay():
    result, cfg = swapped(
        'mmseg::beit/beit-base_upernet_8xb2-160k_ade20k-640x640.py',
        'model = dict(backbone=dict(img_size=(64, 64), num_layers=4, out_indices=(0, 1, 2, 3)), '
        'decode_head=dict(channels=8))',
    )
    assert (result.wiring, cfg.model.neck) == ('rewired', None)
    assert cfg.model.decode_head.in_channels == [96, 192, 384, 768]
    assert cfg.model.auxiliary_head.in_channels == 384
    assert {lr for lr, _ in rates_and_decays(cfg)[1].values()} == {3e-5}


def test_a_frozen_backbone_stays_frozen():
    _, cfg = swapped(RESNET, 'model = dict(backbone=dict(frozen_stages=4))')
    assert list(rates_and_decays(cfg)[1]) == ['head.fc.weight', 'head.fc.bias']


def test_a_detector_keeps_its_strides_and_channels_by_adapters():
    config = 'mmdet::ssd/ssd300_coco.py'
    result, cfg = swapped(config)
    image = torch.zeros(1, 3, 76, 76)
    old, new = (built(c).backbone(image) for c in (Config.fromfile(source.locate(config)), cfg))
    assert result.wiring == 'adapted'
    assert [x.shape for x in new] == [x.shape for x in old]
    assert 'find_unused_parameters' not in cfg


def test_a_stage_that_no_loss_reaches_is_declared_to_distributed_training():
    _, cfg = swapped(FCN, 'model = dict(decode_head=dict(in_index=2, in_channels=256))')
    assert cfg.model.decode_head.in_channels == 384
    assert cfg.find_unused_parameters


def test_a_backbone_that_gave_logits_gets_a_linear_head():
    result, cfg = swapped('mmpretrain::lenet/lenet5_mnist.py')
    assert result.wiring == 'linear head'
    assert built(cfg)(torch.zeros(2, 1, 32, 32)).shape == (2, 10)


def test_a_pass_that_needs_a_gpu_is_reported_as_not_proved():
    pytest.importorskip('mmrotate')
    result, _ = swapped('mmrotate::rotated_fcos/rotated-fcos-le90_r50_fpn_1x_dota.py')
    assert (result.proved, list(result.unproved)) == (['predict'], ['loss'])
    assert 'NOT PROVED: loss' in str(result)


@pytest.mark.parametrize(
    'config, extra, refusal, reason',
    [
        ('mmseg::unet/unet-s5-d16_fcn_4xb4-40k_drive-64x64.py', '', NotPlain, 'decodes'),
        ('mmseg::pidnet/pidnet-s_2xb6-120k_1024x1024-cityscapes.py', '', NotPlain, 'training'),
        ('mmdet::detectors/cascade-rcnn_r50-rfp_1x_coco.py', '', NotPlain, 'hands the image'),
        (RESNET, "model = dict(backbone=dict(type='Missing'))", DoesNotBuild, 'Missing'),
        (
            RETINANET,
            "model = dict(type='KnowledgeDistillationSingleStageDetector', "
            'teacher_config=dict(model={{_base_.model}}), data_preprocessor=dict(std=[1, 1, 1]))',
            DoesNotFit,
            'second, trained network',
        ),
    ],
)
def test_refusals_give_the_reason_and_write_nothing(config, extra, refusal, reason):
    with pytest.raises(refusal, match=reason):
        swapped(config, extra)
    assert not list(Path().glob('*out*'))
