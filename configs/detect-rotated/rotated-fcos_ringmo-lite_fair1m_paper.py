# The paper's optimiser. It gives no schedule, batch size or augmentation: the rest is mmrotate's.
_base_ = 'rotated-fcos_ringmo-lite_fair1m.py'

train_dataloader = dict(dataset=dict(filter_cfg=dict(filter_empty_gt=True)))
optim_wrapper = dict(
    optimizer=dict(_delete_=True, type='SGD', lr=5e-4, momentum=0.99, weight_decay=1e-4),
    paramwise_cfg=None,
)
param_scheduler = [
    dict(type='LinearLR', start_factor=1 / 3, by_epoch=False, end=500),
    dict(type='MultiStepLR', end=12, milestones=[8, 11]),
]
