# What segmentation and change detection share.
_base_ = ['runtime.py', 'encoder.py']
default_scope = 'mmseg'

model = dict(
    data_preprocessor=dict(
        type='mmringmo.MaskPreprocessor',
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
        bgr_to_rgb=True,
        jitter=0.3,
    ),
    backbone=dict(out_indices=(0, 1, 2, 3)),
    decode_head=dict(
        norm_cfg=dict(type='mmringmo.AnyBatchNorm'),
        loss_decode=[
            dict(type='CrossEntropyLoss', avg_non_ignore=True),
            dict(type='mmringmo.PooledDiceLoss'),
        ],
    ),
    test_cfg=dict(mode='whole'),
)

train_dataloader = dict(
    batch_size=8, num_workers=4, persistent_workers=True, dataset=dict(role='train')
)
# Images are scored one by one at their own size.
test_dataloader = dict(
    batch_size=1,
    num_workers=2,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(role='test'),
)

# The heads start from scratch and learn ten times as fast. Norms and position tables do not decay.
optim_wrapper = dict(
    optimizer=dict(type='AdamW', lr=1e-4, weight_decay=0.01),
    paramwise_cfg=dict(
        custom_keys={
            'head': dict(lr_mult=10),
            '.bn.': dict(lr_mult=10, decay_mult=0),
            '.norm': dict(decay_mult=0),
            'relative_position_bias_table': dict(decay_mult=0),
        }
    ),
)
auto_scale_lr = dict(base_batch_size=8)
