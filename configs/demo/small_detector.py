# What the two detection demos change: a small encoder, and a narrow neck and head.
encoder = dict(embed_dims=32, depths=(1, 1, 2, 1), num_heads=(1, 2, 4, 8), init_cfg=None)
neck = dict(in_channels=[64, 128, 256], out_channels=48)
head = dict(in_channels=48, feat_channels=48, stacked_convs=2)
train_loader = dict(batch_size=8, num_workers=0, persistent_workers=False)
