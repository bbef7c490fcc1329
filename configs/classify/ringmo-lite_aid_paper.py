_base_ = '../_base_/classifier_paper.py'

model = dict(head=dict(num_classes=30))
train_dataloader = dict(dataset=dict(data_root='data/aid'))
test_dataloader = dict(dataset=dict(data_root='data/aid'))
