_base_ = '../_base_/detector.py'

default_scope = 'mmdet'
model = dict(
    type='RepPointsDetector',
    neck=dict(add_extra_convs='on_input'),
    bbox_head=dict(
        type='mmringmo.RepPointsHead',
        num_classes=20,
        in_channels=256,
        stacked_convs=3,
        center_init=False,  # points start as a grid, so that boxes overlap objects from step one
        # These layers have no norm, so the stock deviation of 0.01 would fade the features out.
        init_cfg=dict(
            type='Normal',
            layer='Conv2d',
            std=0.01,
            override=[
                dict(type='Kaiming', name='cls_convs'),
                dict(type='Kaiming', name='reg_convs'),
                dict(type='Kaiming', name='reppoints_pts_init_conv'),
                dict(type='Normal', name='reppoints_cls_out', std=0.01, bias_prob=0.01),
            ],
        ),
    ),
    train_cfg=dict(
        init=dict(assigner=dict(type='PointAssigner', scale=4, pos_num=1), pos_weight=-1),
        refine=dict(
            # At the stock min_pos_iou=0, an object that no box overlaps claims all the background.
            assigner=dict(
                type='MaxIoUAssigner', pos_iou_thr=0.5, neg_iou_thr=0.4, min_pos_iou=1e-12
            ),
            pos_weight=-1,
        ),
    ),
    # A harbour or a car park holds hundreds of objects.
    test_cfg=dict(nms_pre=4000, nms=dict(type='nms', iou_threshold=0.5), max_per_img=1000),
)

train_dataloader = dict(
    dataset=dict(
        type='mmringmo.DetectionDataset',
        data_root='data/dior',
        pipeline=[
            dict(type='mmringmo.LoadRaster'),
            dict(type='LoadAnnotations'),
            dict(type='RandomFlip', prob=0.75, direction=['horizontal', 'vertical', 'diagonal']),
            dict(type='PackDetInputs'),
        ],
    )
)
test_dataloader = dict(dataset=dict(type='mmringmo.DetectionDataset', data_root='data/dior'))
