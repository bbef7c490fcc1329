_base_ = '../_base_/detector.py'

default_scope = 'mmrotate'
model = dict(
    type='mmdet.FCOS',
    data_preprocessor=dict(boxtype2tensor=False),
    neck=dict(add_extra_convs='on_output', relu_before_extra_convs=True),
    bbox_head=dict(
        type='mmringmo.RotatedFCOSHead',
        num_classes=37,
        in_channels=256,
        strides=[8, 16, 32, 64, 128],
        center_sampling=True,
        norm_on_bbox=True,
        centerness_on_reg=True,
        bbox_coder=dict(type='DistanceAnglePointCoder', angle_version='le90'),
        loss_bbox=dict(type='mmringmo.RotatedIoULoss'),
    ),
    # One FAIR1M image holds up to 1,075 objects.
    test_cfg=dict(nms_pre=4000, nms=dict(type='nms_rotated', iou_threshold=0.1), max_per_img=2000),
)

train_dataloader = dict(
    dataset=dict(
        type='mmringmo.RotatedDetectionDataset',
        data_root='data/fair1m',
        pipeline=[
            dict(type='mmringmo.LoadRaster'),
            dict(type='mmdet.LoadAnnotations', box_type='qbox'),
            dict(type='ConvertBoxType', box_type_mapping=dict(gt_bboxes='rbox')),
            dict(
                type='mmdet.RandomFlip', prob=0.75, direction=['horizontal', 'vertical', 'diagonal']
            ),
            dict(type='mmdet.PackDetInputs'),
        ],
    )
)
test_dataloader = dict(
    dataset=dict(type='mmringmo.RotatedDetectionDataset', data_root='data/fair1m')
)
