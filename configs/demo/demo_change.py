_base_ = ['../change/diformer_ringmo-lite_levir-cd.py']

model = dict(
    data_preprocessor=dict(jitter=0.1),
    backbone=dict(embed_dims=32, depths=(1, 1, 1, 1), num_heads=(1, 2, 4, 8), init_cfg=None),
    decode_head=dict(in_channels=(32, 64, 128, 256), num_heads=(1, 2, 4, 8), depth=1),
)
_base_.train_dataloader.dataset.pipeline[2].update(size=96)
train_dataloader = dict(batch_size=4, num_workers=0, persistent_workers=False)
val_dataloader = dict(num_workers=0)
test_dataloader = dict(num_workers=0)
optim_wrapper = dict(optimizer=dict(lr=3e-4))

epochs = 8
train_cfg = dict(max_epochs=epochs, val_interval=epochs)
_base_.param_scheduler[0].update(end=1)
_base_.param_scheduler[1].update(begin=1, end=epochs)
