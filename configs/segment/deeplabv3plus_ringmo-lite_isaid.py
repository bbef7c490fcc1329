_base_ = ['../_base_/deeplabv3plus.py']

model = dict(decode_head=dict(num_classes=16), auxiliary_head=dict(num_classes=16))
_base_.train_dataloader.dataset.pipeline[2].size = 896
train_dataloader = dict(batch_size=4, dataset=dict(data_root='data/isaid'))
test_dataloader = dict(dataset=dict(data_root='data/isaid'))
auto_scale_lr = dict(base_batch_size=4)
