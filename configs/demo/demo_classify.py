# The demo gives `--init` the checkpoint of demo_pretrain.py.
_base_ = ['../classify/ringmo-lite_ucm.py', 'small_scenes.py']

model = dict(backbone=_base_.encoder, head=dict(in_channels=256))
train_dataloader = _base_.train_loader
test_dataloader = _base_.test_loader
optim_wrapper = dict(optimizer=dict(lr=5e-4))

train_cfg = dict(max_epochs=10)
_base_.param_scheduler[0].update(end=1)
_base_.param_scheduler[1].update(begin=1, end=10)
default_hooks = dict(checkpoint=dict(interval=5))
