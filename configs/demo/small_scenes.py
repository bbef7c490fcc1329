# What the two mmpretrain demos change: a small encoder, and whole scenes at their own size.
encoder = dict(embed_dims=32, depths=(2, 2, 2, 2), num_heads=(1, 2, 4, 8), init_cfg=None)
load, pack = dict(type='mmringmo.LoadRaster'), dict(type='PackInputs')
flip = dict(type='RandomFlip', prob=0.75, direction=['horizontal', 'vertical', 'diagonal'])
train_loader = dict(
    batch_size=16,
    num_workers=0,
    persistent_workers=False,
    dataset=dict(pipeline=[load, flip, pack]),
)
test_loader = dict(num_workers=0, dataset=dict(pipeline=[load, pack]))
