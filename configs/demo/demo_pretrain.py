_base_ = ['../pretrain/fdmim_ringmo-lite.py', 'small_scenes.py']

model = dict(backbone=_base_.encoder, corruption=dict(patch_size=16))
train_dataloader = _base_.train_loader
test_dataloader = _base_.test_loader
optim_wrapper = dict(optimizer=dict(lr=2e-3))
