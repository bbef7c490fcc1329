_base_ = ['../detect-rotated/rotated-fcos_ringmo-lite_fair1m.py', 'small_detector.py']

model = dict(
    backbone=_base_.encoder,
    neck=_base_.neck,
    bbox_head=dict(**_base_.head, norm_cfg=dict(type='GN', num_groups=4)),
)
train_dataloader = _base_.train_loader
test_dataloader = dict(num_workers=0)
optim_wrapper = dict(optimizer=dict(lr=1e-3))
