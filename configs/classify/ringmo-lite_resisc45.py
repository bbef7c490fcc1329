_base_ = '../_base_/classifier.py'

model = dict(head=dict(num_classes=45))
train_dataloader = dict(dataset=dict(data_root='data/resisc45'))
test_dataloader = dict(dataset=dict(data_root='data/resisc45'))
