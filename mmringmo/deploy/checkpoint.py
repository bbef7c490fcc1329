"""From a checkpoint alone to its network, without running anything that the file names."""

from collections.abc import Collection
from typing import Any

from mmengine import ConfigDict
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import MODELS, DefaultScope

from mmringmo.deploy.card import Card
from mmringmo.deploy.network import NETWORKS, Network
from mmringmo.engine.config import spare_transformers_5
from mmringmo.engine.data import nested_dicts
from mmringmo.engine.description import description_of
from mmringmo.errors import UserError
from mmringmo.files import StrPath
from mmringmo.manifest import Bands
from mmringmo.quiet import quietly
from mmringmo.tasks import TASKS
from mmringmo.weights.layouts import tensors_of
from mmringmo.weights.read import read_checkpoint

# A registry imports and calls whatever a `type` names, and some stock models open files or
# evaluate text. These do neither.
_SCOPES = {'', 'mmringmo', *(task.toolbox for task in TASKS.values())}
_TYPES = frozenset(
    """
    RingMoLite AdaptedRingMoLite AnyBatchNorm BN BN2d SyncBN GN LN ReLU GELU SiLU Conv Conv2d
    ImageClassifier ClsDataPreprocessor GlobalAveragePooling LinearClsHead
    EncoderDecoder ChangeDetector MaskPreprocessor SegDataPreProcessor DiFormerHead FPNHead FCNHead
    ASPPHead DepthwiseSeparableASPPHead PSPHead UPerHead SegformerHead
    DetectionPreprocessor DetDataPreprocessor FPN PAFPN nms nms_rotated soft_nms
    RepPointsDetector RepPointsHead FCOS FCOSHead RotatedFCOSHead DistanceAnglePointCoder
    PseudoAngleCoder RetinaNet RetinaHead ATSS ATSSHead AnchorGenerator DeltaXYWHBBoxCoder
    FasterRCNN RPNHead StandardRoIHead SingleRoIExtractor RoIAlign Shared2FCBBoxHead
    """.split()  # noqa: SIM905
)
_TRAINING_KEYS = (
    'init_cfg',
    'pretrained',
    'train_cfg',
    'auxiliary',
    'loss',
    'sampler',
    'batch_aug',
)
_SCORINGS = [{'type': 'mmdet.CrossEntropyLoss', 'use_sigmoid': flag} for flag in (False, True)]
_STEPS_WITHOUT_EFFECT = ('Load', 'Pack', 'ConvertBoxType')

# For data that was not cut into tiles, and for checkpoints that do not record their images' size.
_TILES = {'classes': 256, 'boxes': 1024, 'mask': 1024}


def open_checkpoint(path: StrPath, allow: Collection[str] = ()) -> tuple[Card, Network]:
    """`allow` names further types that the checkpoint may build."""
    content = read_checkpoint(path)
    try:
        description = description_of(content)
        if description is None:
            raise UserError(
                'it does not describe its model. Checkpoints do when they are trained on a folder '
                'from `prepare`, with a shipped config or one that inherits from it'
            )
        card = _card(description)
        _check_types(card.model, allow)
        model = _build(card, tensors_of(content))
        size, zoom = _resizing(description['test_pipeline'] or [])
        return card, NETWORKS[str(card.kind.output)](model, card, size, zoom)
    except UserError as error:
        raise UserError(f'{path} cannot be used: {error}') from error
    except (AssertionError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise UserError(f'{path} describes a model that does not build ({error!r})') from error


def _card(description: dict[str, Any]) -> Card:
    task, settings = TASKS[description['task']], description['data_settings']
    if not task.output:
        raise UserError('it is only pretrained. Fine-tune it first, with `train --init`')
    tile = description.get('image_side') or settings.get('tile') or _TILES[task.output]
    card = Card(
        description['task'],
        description['classes'],
        description['palette'],
        Bands(**description['bands']),
        tile,
        chosen_bands=settings.get('bands'),
        source_bands=settings.get('source_bands', []),
        model=_for_inference({**description['model']}),
        trained_on=description['trained_on'],
    )
    if task.output == 'mask':
        card.overlap = tile // 8
    if task.output == 'boxes':
        card.overlap = settings.get('overlap') or tile // 5
        test_cfg = card.model['test_cfg']
        card.nms_iou = test_cfg.get('nms', {}).get('iou_threshold')
        card.max_boxes = test_cfg.get('max_per_img')
    return card


def _for_inference(value: Any) -> Any:
    """Without what only training needs. Some of that names files, which would be opened."""
    # `dict()` would turn a list of pairs into a config that the check of types never saw.
    if isinstance(value, list) and ('type' in value or '_scope_' in value):
        raise UserError(f'its model holds a config in the form of a list, {value}')
    if isinstance(value, dict) and not all(map(str.isidentifier, value)):
        raise UserError(f'its model holds keys that are no arguments, {list(value)}')
    if isinstance(value, list):
        return [_for_inference(item) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {k: _for_inference(v) for k, v in value.items() if not k.startswith(_TRAINING_KEYS)}
    if 'train_cfg' in value:  # two-stage detectors require the argument
        kept['train_cfg'] = None
    if value.get('loss_cls'):  # a detector's head takes the meaning of its scores from this
        kept['loss_cls'] = dict(_SCORINGS[bool(value['loss_cls'].get('use_sigmoid'))])
    return kept


def _check_types(model: dict[str, Any], allow: Collection[str]) -> None:
    def is_known(name: str) -> bool:
        scope, _, bare = name.rpartition('.')
        return name in allow or (scope in _SCOPES and bare in _TYPES)

    parts = [part for part in nested_dicts(model) if part not in _SCORINGS]
    names = {str(part['type']) for part in parts if 'type' in part}
    unknown = sorted(name for name in names if not is_known(name))
    unknown += {str(part.get('_scope_') or '') for part in parts} - _SCOPES - set(allow)
    if unknown:
        raise UserError(
            f'it would build {", ".join(map(repr, unknown))}, which could run any code. If you '
            'trust the file, name each after --allow'
        )


def _build(card: Card, state: dict[str, Any]) -> Any:
    spare_transformers_5()
    with quietly(), DefaultScope.overwrite_default_scope(card.kind.toolbox):
        model = revert_sync_batchnorm(MODELS.build(ConfigDict(card.model)))
    own = model.state_dict()
    for key, value in own.items():
        if key not in state or state[key].shape != value.shape:
            raise UserError(f'its weights do not fit the model that it describes, first {key}')
        if not state[key].isfinite().all():
            raise UserError(f'{key} is not finite, so the run that wrote it had diverged')
    model.load_state_dict({key: state[key] for key in own})
    return model.requires_grad_(False)


def _resizing(pipeline: list[dict[str, Any]]) -> tuple[tuple[int, int] | None, float]:
    """The size or the zoom of the test pipeline, which may do nothing else to an image."""
    steps = [s for s in pipeline if not s['type'].split('.')[-1].startswith(_STEPS_WITHOUT_EFFECT)]
    if not steps:
        return None, 1
    step = steps[0]
    if len(steps) == 1 and step['type'].split('.')[-1] == 'Resize':
        scale = step.get('scale')
        if step.get('interpolation', 'bilinear') == 'bilinear':
            if scale and not step.get('keep_ratio'):
                width, height = (scale, scale) if isinstance(scale, int) else scale
                return (height, width), 1
            if not scale and isinstance(step['scale_factor'], int | float):
                return None, step['scale_factor']
    raise UserError(
        f'its test pipeline has {steps}, and only one bilinear Resize, to a fixed size or by a '
        'factor, can be done to tiles'
    )
