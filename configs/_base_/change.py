_base_ = ['mask_tasks.py']

model = dict(
    type='mmringmo.ChangeDetector',
    data_preprocessor=dict(dates=2),
    decode_head=dict(
        in_channels=(96, 192, 384, 768), in_index=(0, 1, 2, 3), num_classes=2, out_channels=2
    ),
)

train_dataloader = dict(
    sampler=dict(type='DefaultSampler', shuffle=True),
    dataset=dict(
        type='mmringmo.PairDataset',
        data_root='data/levir-cd',
        pipeline=[
            dict(type='mmringmo.LoadPair'),
            dict(type='mmringmo.LoadMask'),
            dict(type='mmringmo.RandomView', size=256),
            dict(type='PackSegInputs'),
        ],
    ),
)
test_dataloader = dict(
    dataset=dict(
        type='mmringmo.PairDataset',
        data_root='data/levir-cd',
        pipeline=[
            dict(type='mmringmo.LoadPair'),
            dict(type='mmringmo.LoadMask'),
            dict(type='PackSegInputs'),
        ],
    )
)
test_evaluator = dict(type='mmringmo.ChangeMetric')

val_dataloader = dict(_base_.test_dataloader, dataset=dict(test_dataloader['dataset'], role='val'))
val_evaluator = test_evaluator
val_cfg = dict(type='mmringmo.ValLoop')
default_hooks = dict(checkpoint=dict(save_best='F1', rule='greater'))

train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=200, val_interval=5)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.01, begin=0, end=10, convert_to_iter_based=True),
    dict(type='PolyLR', power=1.0, eta_min=0, begin=10, end=200, convert_to_iter_based=True),
]
