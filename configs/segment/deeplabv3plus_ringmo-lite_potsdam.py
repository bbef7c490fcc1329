_base_ = ['../_base_/deeplabv3plus.py']

model = dict(decode_head=dict(num_classes=6), auxiliary_head=dict(num_classes=6))
train_dataloader = dict(dataset=dict(data_root='data/potsdam'))
test_dataloader = dict(dataset=dict(data_root='data/potsdam'))
