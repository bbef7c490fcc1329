"""Prepared segmentation and change folders, written directly, and small models to run on them."""

import numpy as np
import rasterio
from mmengine.dataset import pseudo_collate
from mmengine.registry import DATASETS, MODELS, DefaultScope
from PIL import Image

from mmringmo.engine.config import Options, load_config
from mmringmo.manifest import Bands, Manifest, Split, index_path, write_index

# Each shipped head: its task, its config, and what narrows it to the small encoder.
WIDTHS = (8, 16, 32, 64)
HEADS = {
    'deeplab': (
        'segment',
        'deeplabv3plus_ringmo-lite_potsdam',
        dict(
            decode_head=dict(in_channels=64, channels=8, c1_in_channels=8, c1_channels=8),
            auxiliary_head=dict(in_channels=(32, 16), channels=8),
        ),
    ),
    'diformer': (
        'change',
        'diformer_ringmo-lite_levir-cd',
        dict(decode_head=dict(in_channels=WIDTHS, num_heads=(1, 1, 2, 2))),
    ),
    'light': (
        'change',
        'light_ringmo-lite_levir-cd',
        dict(decode_head=dict(in_channels=WIDTHS, channels=8)),
    ),
}


def write_raster(path, pixels):
    if path.suffix == '.png':
        return Image.fromarray(pixels).save(path)
    height, width, count = pixels.shape
    with rasterio.open(path, 'w', 'GTiff', width, height, count, dtype=pixels.dtype) as raster:
        raster.write(pixels.transpose(2, 0, 1))


def write_prepared(root, task, samples, classes=('a', 'b'), suffix='.tif', **manifest):
    """`samples` holds (image, mask) or (image, image2, mask); they serve every role."""
    root.mkdir(parents=True, exist_ok=True)
    records = []
    for i, (*images, mask) in enumerate(samples):
        record = dict(mask=f'mask{i}.png', height=mask.shape[0], width=mask.shape[1], scene=str(i))
        write_raster(root / record['mask'], mask)
        for key, image in zip(('image', 'image2'), images, strict=False):
            record[key] = f'{key}_{i}{suffix}'
            write_raster(root / record[key], image)
        records.append(record)
    roles = {role: [role] for role in ('train', 'val', 'test')}
    for split in roles:
        write_index(index_path(root, split), records)
    splits = {split: Split(len(records), {}, len(records)) for split in roles}
    Manifest(manifest.pop('kind', 'masks'), task, list(classes), splits, roles, **manifest).save(
        root
    )
    return root


def write_noise(root, task, sizes, bands=3, dtype='uint8'):
    """Random images of the given (height, width), with random two-class masks."""
    rng, top = np.random.default_rng(0), 255 if dtype == 'uint8' else 4095
    dates = 2 if task == 'change' else 1
    samples = [
        (
            *rng.integers(top, size=(dates, *size, bands)).astype(dtype),
            rng.integers(2, size=size, dtype=np.uint8),
        )
        for size in sizes
    ]
    scaling = Bands(bands, dtype, [top / 2] * bands, [top / 4] * bands)
    return write_prepared(root, task, samples, bands=scaling)


def small_config(head, data, **options):
    _, name, narrow = HEADS[head]
    encoder = dict(embed_dims=8, depths=(1, 1, 1, 1), num_heads=(1, 1, 2, 2), init_cfg=None)
    cfg = load_config(name, Options(data=data, **options))
    cfg.merge_from_dict({'model': dict(backbone=encoder, **narrow), 'log_level': 'WARNING'})
    for role in ('train', 'val', 'test'):
        cfg[f'{role}_dataloader'].update(num_workers=0, persistent_workers=False)
    return cfg


def build_model(cfg):
    with DefaultScope.overwrite_default_scope('mmseg'):
        return MODELS.build(cfg.model)


def build_dataset(cfg, role):
    with DefaultScope.overwrite_default_scope('mmseg'):
        return DATASETS.build(cfg[f'{role}_dataloader'].dataset)


def whole_batch(cfg, role):
    dataset = build_dataset(cfg, role)
    return pseudo_collate([dataset[i] for i in range(len(dataset))])
