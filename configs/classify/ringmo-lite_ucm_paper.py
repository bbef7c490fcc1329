_base_ = '../_base_/classifier_paper.py'

model = dict(head=dict(num_classes=21))
train_dataloader = dict(dataset=dict(data_root='data/ucm'))
test_dataloader = dict(dataset=dict(data_root='data/ucm'))
