_base_ = ['../segment/deeplabv3plus_ringmo-lite_potsdam.py']

model = dict(
    data_preprocessor=dict(jitter=0.1),
    backbone=dict(embed_dims=32, depths=(1, 1, 1, 1), num_heads=(1, 2, 4, 8), init_cfg=None),
    decode_head=dict(
        in_channels=256, channels=32, dilations=(1, 2), c1_in_channels=32, c1_channels=32
    ),
    auxiliary_head=dict(in_channels=(128, 64), channels=32),
)
_base_.train_dataloader.dataset.pipeline[2].update(size=96, zoom=(1.0, 1.0))
train_dataloader = dict(num_workers=0, persistent_workers=False)
test_dataloader = dict(num_workers=0)
optim_wrapper = dict(optimizer=dict(lr=1e-3))

steps = 400
train_cfg = dict(max_iters=steps, val_interval=steps)
_base_.param_scheduler[0].update(end=20)
_base_.param_scheduler[1].update(begin=20, end=steps)
