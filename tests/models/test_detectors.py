"""Both detectors, as their shipped configs build them."""

from pathlib import Path

import pytest
import torch
from mmcv.ops import box_iou_rotated
from mmdet.structures import DetDataSample
from mmengine import Config
from mmengine.registry import MODELS, DefaultScope
from mmengine.structures import InstanceData
from torchvision.ops import box_convert

from tests.support.encoders import skip_without_kernels

CONFIGS = Path(__file__).parents[2] / 'configs'
UPRIGHT = CONFIGS / 'detect/reppoints_ringmo-lite_dior.py'
ROTATED = CONFIGS / 'detect-rotated/rotated-fcos_ringmo-lite_fair1m.py'
both = pytest.mark.parametrize('config', [UPRIGHT, ROTATED], ids=['upright', 'rotated'])
OBJECTS = [[30, 34, 36, 20, 0.3], [70, 60, 30, 44, -0.8]]


def build(config, changes):
    cfg = Config.fromfile(config)
    pytest.importorskip(cfg.default_scope)
    cfg.model.backbone.init_cfg = None
    cfg.merge_from_dict({f'model.{key}': value for key, value in changes.items()})
    with DefaultScope.overwrite_default_scope(cfg.default_scope):
        return MODELS.build(cfg.model)


def small(config, seed=0, **head):
    torch.manual_seed(seed)
    head |= dict(num_classes=2, in_channels=16, feat_channels=16, stacked_convs=1)
    if config == UPRIGHT:
        head['point_feat_channels'] = 16
    else:
        head['norm_cfg'] = dict(type='GN', num_groups=2)
    backbone = dict(embed_dims=8, depths=(1,) * 4, num_heads=(1,) * 4, drop_path_rate=0)
    neck = dict(in_channels=[16, 32, 64], out_channels=16)
    model = build(config, dict(backbone=backbone, neck=neck, bbox_head=head))
    for part in (model.neck, model.bbox_head):
        part.init_weights()
    return model


def instances(config, boxes):
    boxes = torch.tensor(boxes, dtype=torch.float32).reshape(-1, 5)
    labels = torch.arange(len(boxes)) % 2
    if config == ROTATED:
        from mmrotate.structures import RotatedBoxes

        return InstanceData(bboxes=RotatedBoxes(boxes), labels=labels)
    return InstanceData(bboxes=box_convert(boxes[:, :4], 'cxcywh', 'xyxy'), labels=labels)


def sample(config, objects=OBJECTS, ignored=(), size=96):
    shape = (size, size)
    return DetDataSample(
        metainfo=dict(img_shape=shape, pad_shape=shape, scale_factor=(1.0, 1.0)),
        gt_instances=instances(config, objects),
        ignored_instances=instances(config, ignored),
    )


def features(batch=1, size=96):
    sides = [-(-size // stride) for stride in (8, 16, 32, 64, 128)]
    return [torch.randn(batch, 16, side, side) for side in sides]


@pytest.mark.parametrize(('config', 'count'), [(UPRIGHT, 37_346_484), (ROTATED, 35_664_043)])
@pytest.mark.parametrize('recipe', ['', '_paper'])
def test_parameter_count(config, count, recipe):
    with torch.device('meta'):
        model = build(config.with_stem(config.stem + recipe), {})
    assert sum(p.numel() for p in model.parameters()) == count


@both
def test_weights_losses_and_detections_equal_the_stock_heads(config):
    ours = small(config).bbox_head
    stock = small(config, type=type(ours).__name__).bbox_head
    assert not type(stock).__module__.startswith('mmringmo')
    for parameter in ours.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    stock.load_state_dict(ours.state_dict())
    maps, samples = features(2), [sample(config), sample(config, OBJECTS[:1])]
    torch.testing.assert_close(ours.loss(maps, samples), stock.loss(maps, samples))

    ours.test_cfg.update(score_thr=0, nms_pre=20)
    stock.test_cfg = ours.test_cfg
    with torch.no_grad():
        a, b = (head.eval().predict(maps, samples)[0] for head in (ours, stock))
    assert len(a) > 5
    torch.testing.assert_close((a.scores, a.labels), (b.scores, b.labels))
    boxes = [getattr(found.bboxes, 'tensor', found.bboxes) for found in (a, b)]
    torch.testing.assert_close(*boxes, atol=1e-3, rtol=0)


@both
@pytest.mark.parametrize('bf16', [False, True])
@pytest.mark.parametrize(
    ('batch', 'objects'), [(1, OBJECTS), (33, OBJECTS), (2, [])], ids=['one', 'many', 'no objects']
)
def test_every_parameter_gets_a_finite_gradient(config, bf16, batch, objects):
    model = small(config)
    samples = [sample(config, objects, size=64) for _ in range(batch)]
    images = list(255 * torch.rand(batch, 3, 64, 64))
    with torch.autocast('cpu', torch.bfloat16, enabled=bf16):
        data = model.data_preprocessor({'inputs': images, 'data_samples': samples}, training=True)
        loss, _ = model.parse_losses(model(**data, mode='loss'))
    loss.backward()
    assert loss.isfinite() and loss > 0
    # Distributed training refuses a step that leaves one out.
    bad = [n for n, p in model.named_parameters() if p.grad is None or not p.grad.isfinite().all()]
    assert bad == []


def test_the_necks_bf16_gradient_is_right_for_a_narrow_image():
    model = small(ROTATED)
    data = {'inputs': [255 * torch.rand(3, 128, 40)], 'data_samples': [sample(ROTATED)]}
    inputs = model.data_preprocessor(data, training=True)['inputs']
    gradients = []
    for bf16 in (False, True):
        with torch.autocast('cpu', torch.bfloat16, enabled=bf16):
            coarsest = model.extract_feat(inputs)[-1]
        gradients += torch.autograd.grad(coarsest.sum(), model.neck.fpn_convs[-1].conv.weight)
    torch.testing.assert_close(*gradients, atol=0.1, rtol=0.05)


@both
@pytest.mark.parametrize('dtype', [torch.bfloat16, torch.float16])
def test_geometry_far_from_the_origin_is_not_rounded(config, dtype):
    skip_without_kernels(dtype)
    head = small(config).bbox_head
    head.test_cfg.update(score_thr=0, nms_pre=20)
    objects = [[900, 900, 400, 300, 0.3], [1001, 77, 21, 13, 0]]
    truth = sample(config, objects, size=1024)
    losses, found = [], []
    with torch.no_grad():
        maps = features(size=1024)
        outputs = [
            [[level.to(dtype) for level in output] for output in head.train(mode)(maps)]
            for mode in (True, False)
        ]
    for half in (True, False):
        trained, tested = (
            [[level if half else level.float() for level in output] for output in part]
            for part in outputs
        )
        with torch.autocast('cpu', dtype, enabled=half):
            losses.append(head.loss_by_feat(*trained, [truth.gt_instances], [truth.metainfo]))
            boxes = head.predict_by_feat(*tested, batch_img_metas=[truth.metainfo])[0].bboxes
        found.append(getattr(boxes, 'tensor', boxes))
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(*found)


@both
def test_predicts_under_autocast(config):
    model = small(config).eval()
    model.bbox_head.test_cfg.update(score_thr=0, nms_pre=20)
    with torch.no_grad(), torch.autocast('cpu', torch.bfloat16):
        found = model.predict(torch.randn(1, 3, 96, 96), [sample(config)])[0].pred_instances
    assert len(found) > 5 and found.bboxes.dtype == found.scores.dtype == torch.float32


def class_gradient(head, truth):
    """The pull on the finest level's class scores, (H, W)."""
    torch.manual_seed(1)
    outputs = head(features())
    losses = head.loss_by_feat(
        *outputs, [truth.gt_instances], [truth.metainfo], [truth.ignored_instances]
    )['loss_cls']
    loss = sum(losses) if isinstance(losses, list) else losses
    return torch.autograd.grad(loss, outputs[0][0])[0][0].sum(0)


@both
@pytest.mark.parametrize('objects', [[], [[32, 32, 26, 26, 0]]], ids=['alone', 'round an object'])
def test_an_ignored_box_is_neither_object_nor_background(config, objects):
    head = small(config).bbox_head
    plain = class_gradient(head, sample(config, objects))
    ignoring = class_gradient(head, sample(config, objects, ignored=[[30, 30, 62, 62, 0]]))
    assert (plain[:8, 0] > 0).all() and (ignoring[:8, 0] == 0).all()
    assert (plain < 0).any() == bool(objects)
    kept = plain < 0
    kept[8:] = kept[:, 8:] = True
    torch.testing.assert_close(ignoring[kept], plain[kept], atol=0, rtol=1e-5)


def test_a_tiny_object_does_not_claim_the_background():
    head = small(UPRIGHT, center_init=True).bbox_head
    assert (class_gradient(head, sample(UPRIGHT, [[12, 12, 3, 3, 0]])) < 0).sum() <= 1


def test_reppoints_targets_are_made_on_the_device_of_the_points():
    """As on a GPU, the default device is not the model's. The stock head fails here."""
    head, truth = small(UPRIGHT).bbox_head, sample(UPRIGHT).gt_instances
    points = head.prior_generator.single_level_grid_priors(
        (12, 12), 0, device='cpu', with_stride=True
    )
    valid = torch.ones(len(points), dtype=torch.bool)
    with torch.device('meta'):
        labels, *_ = head._get_targets_single(points, valid, truth, None)
    assert sorted(labels[labels < 2].tolist()) == [0, 1]


@pytest.mark.parametrize('seed', range(4))
def test_fcos_overfits_one_image(seed):
    head, maps, samples = small(ROTATED, seed).bbox_head, features(), [sample(ROTATED)]
    assert all((level > 0).all() for level in head(maps)[1])
    optimiser = torch.optim.Adam(head.parameters(), 5e-3)
    for _ in range(70):
        optimiser.zero_grad()
        sum(head.loss(maps, samples).values()).backward()
        optimiser.step()
    with torch.no_grad():
        found = head.eval().predict(maps, samples)[0][:2]
    iou = box_iou_rotated(found.bboxes.tensor, torch.tensor(OBJECTS)[found.labels], aligned=True)
    assert sorted(found.labels.tolist()) == [0, 1] and iou.min() > 0.75
