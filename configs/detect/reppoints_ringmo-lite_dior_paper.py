# The paper's optimiser. It gives no schedule, batch size or augmentation: the rest is mmdet's.
_base_ = 'reppoints_ringmo-lite_dior.py'

prior = dict(type='Normal', name='reppoints_cls_out', std=0.01, bias_prob=0.01)
model = dict(bbox_head=dict(center_init=True, init_cfg=dict(override=[prior])))
train_dataloader = dict(dataset=dict(filter_cfg=dict(filter_empty_gt=True)))
_base_.train_dataloader.dataset.pipeline[2].update(prob=0.5, direction='horizontal')
optim_wrapper = dict(
    optimizer=dict(_delete_=True, type='SGD', lr=5e-4, momentum=0.99, weight_decay=1e-4),
    paramwise_cfg=None,
)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.001, by_epoch=False, end=500),
    dict(type='MultiStepLR', end=12, milestones=[8, 11]),
]
