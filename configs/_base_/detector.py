# What both detection tasks share: a feature pyramid on strides 8 to 128, and 12 epochs of AdamW.
_base_ = ['runtime.py', 'encoder.py']

model = dict(
    data_preprocessor=dict(
        type='mmringmo.DetectionPreprocessor',
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
        bgr_to_rgb=True,
        pad_size_divisor=32,
        non_blocking=True,
    ),
    backbone=dict(out_indices=(1, 2, 3)),
    neck=dict(type='mmdet.FPN', in_channels=[192, 384, 768], out_channels=256, num_outs=5),
    test_cfg=dict(min_bbox_size=0, score_thr=0.05),
)

train_dataloader = dict(
    batch_size=8,
    num_workers=4,
    persistent_workers=True,
    sampler=dict(type='DefaultSampler', shuffle=True),
    dataset=dict(role='train'),
)
# One tile at a time: padding to a larger neighbour in the batch would change its detections.
test_dataloader = dict(
    batch_size=1,
    num_workers=4,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(
        role='test', pipeline=[dict(type='mmringmo.LoadRaster'), dict(type='mmdet.PackDetInputs')]
    ),
)
test_evaluator = dict(type='mmringmo.DetectionAP')

optim_wrapper = dict(
    optimizer=dict(type='AdamW', lr=1e-4, weight_decay=0.05),
    paramwise_cfg=dict(
        norm_decay_mult=0.0,
        flat_decay_mult=0.0,
        custom_keys={'relative_position_bias_table': dict(decay_mult=0.0)},
    ),
    clip_grad=dict(max_norm=35.0),
)
train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=12, val_interval=1)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.01, by_epoch=False, end=500),
    dict(type='CosineAnnealingLR', end=12, convert_to_iter_based=True),
]
auto_scale_lr = dict(base_batch_size=8)
