# RingMo's recipe, continuing from ImageNet weights. `--init none` starts from scratch.
_base_ = '../_base_/scene_images.py'

model = dict(
    type='mmringmo.FDMIM',
    corruption=dict(patch_size=32, patch_ratio=0.5, radius=2.0, pixel_ratio=0.6),
)

train_dataloader = dict(
    batch_size=64,
    dataset=dict(
        type='mmringmo.UnlabelledDataset',
        data_root='data/unlabelled',
        pipeline=[
            dict(type='mmringmo.LoadRaster'),
            dict(type='RandomResizedCrop', scale=224, crop_ratio_range=(0.67, 1.0)),
            dict(type='RandomFlip', prob=0.5),
            dict(type='PackInputs'),
        ],
    ),
)
test_dataloader = dict(dataset=dict(type='mmringmo.UnlabelledDataset', data_root='data/unlabelled'))
test_evaluator = dict(type='mmringmo.ReconstructionError')

train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=200, val_interval=10)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.01, end=20, convert_to_iter_based=True),
    dict(type='CosineAnnealingLR', begin=20, end=200, convert_to_iter_based=True),
]
# The recipe's 1e-4 is per 512 images: `--auto-scale-lr` or several processes scale it.
auto_scale_lr = dict(base_batch_size=512)
