_base_ = ['../pretrain/fdmim_ringmo-lite.py', 'small_scenes.py']

model = dict(backbone=_base_.encoder, corruption=dict(patch_size=16))
train_dataloader = _base_.train_loader
test_dataloader = _base_.test_loader
optim_wrapper = dict(optimizer=dict(lr=2e-3))

train_cfg = dict(max_epochs=40)
_base_.param_scheduler[0].update(end=2)
_base_.param_scheduler[1].update(begin=2, end=40)
default_hooks = dict(checkpoint=dict(interval=10))
