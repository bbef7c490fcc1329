_base_ = ['mask_tasks.py']

model = dict(
    type='EncoderDecoder',
    decode_head=dict(
        type='DepthwiseSeparableASPPHead',
        in_channels=768,
        in_index=3,
        channels=512,
        dilations=(1, 3, 6, 9),  # mmseg's (1, 12, 24, 36) at stride 8, for this encoder's 32
        c1_in_channels=96,
        c1_channels=48,
    ),
    auxiliary_head=dict(
        type='FCNHead',
        # It also reads the map that DeepLab skips.
        in_channels=(384, 192),
        in_index=(2, 1),
        input_transform='resize_concat',
        channels=256,
        num_convs=1,
        concat_input=False,
        norm_cfg=dict(type='mmringmo.AnyBatchNorm'),
        loss_decode=dict(type='CrossEntropyLoss', avg_non_ignore=True, loss_weight=0.4),
    ),
)

train_dataloader = dict(
    sampler=dict(type='InfiniteSampler', shuffle=True),
    dataset=dict(
        type='mmringmo.MaskDataset',
        pipeline=[
            dict(type='mmringmo.LoadRaster'),
            dict(type='mmringmo.LoadMask'),
            dict(type='mmringmo.RandomView', size=512, zoom=(0.5, 2.0), cat_max_ratio=0.75),
            dict(type='PackSegInputs'),
        ],
    ),
)
test_dataloader = dict(
    dataset=dict(
        type='mmringmo.MaskDataset',
        pipeline=[
            dict(type='mmringmo.LoadRaster'),
            dict(type='mmringmo.LoadMask'),
            dict(type='PackSegInputs'),
        ],
    )
)
test_evaluator = dict(type='mmringmo.SegmentMetric')

train_cfg = dict(type='IterBasedTrainLoop', max_iters=80000, val_interval=8000)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.01, by_epoch=False, begin=0, end=4000),
    dict(type='PolyLR', power=1.0, eta_min=0, by_epoch=False, begin=4000, end=80000),
]
default_hooks = dict(
    checkpoint=dict(by_epoch=False, interval=2000), logger=dict(log_metric_by_epoch=False)
)
log_processor = dict(by_epoch=False)
