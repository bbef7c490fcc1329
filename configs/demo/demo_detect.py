_base_ = ['../detect/reppoints_ringmo-lite_dior.py', 'small_detector.py']

model = dict(
    backbone=_base_.encoder,
    neck=_base_.neck,
    bbox_head=dict(**_base_.head, point_feat_channels=48),
)
train_dataloader = _base_.train_loader
test_dataloader = dict(num_workers=0)
optim_wrapper = dict(optimizer=dict(lr=1e-3))
