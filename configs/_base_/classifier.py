_base_ = 'scene_images.py'

model = dict(
    type='ImageClassifier',
    data_preprocessor=dict(to_rgb=True),
    neck=dict(type='GlobalAveragePooling'),
    head=dict(
        type='LinearClsHead',
        in_channels=768,
        num_classes=1000,
        loss=dict(type='LabelSmoothLoss', label_smooth_val=0.1, mode='original'),
    ),
)

train_dataloader = dict(
    batch_size=32,
    dataset=dict(
        type='mmringmo.SceneClassDataset',
        pipeline=[
            dict(type='mmringmo.LoadRaster'),
            dict(type='RandomResizedCrop', scale=224, crop_ratio_range=(0.6, 1.0)),
            dict(type='RandomFlip', prob=0.5, direction='horizontal'),
            dict(type='RandomFlip', prob=0.5, direction='vertical'),
            dict(type='PackInputs'),
        ],
    ),
)
test_dataloader = dict(dataset=dict(type='mmringmo.SceneClassDataset'))
test_evaluator = dict(type='mmringmo.OverallAccuracy')

train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=30, val_interval=1)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.01, end=3, convert_to_iter_based=True),
    dict(type='CosineAnnealingLR', begin=3, end=30, convert_to_iter_based=True),
]
auto_scale_lr = dict(base_batch_size=32)
