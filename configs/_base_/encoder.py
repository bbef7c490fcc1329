# ImageNet Swin-T. `--init CHECKPOINT` starts from an FD-MIM checkpoint instead.
model = dict(
    backbone=dict(
        type='mmringmo.RingMoLite',
        hf_branch='depthwise',
        init_cfg=dict(
            type='Pretrained', checkpoint='hf://timm/swin_tiny_patch4_window7_224.ms_in1k'
        ),
    )
)
