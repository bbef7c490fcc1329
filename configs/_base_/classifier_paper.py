# The paper's recipe: Adam, batch 64, 300 epochs. It gives no learning rate or schedule.
_base_ = 'classifier.py'

model = dict(head=dict(loss=dict(_delete_=True, type='CrossEntropyLoss')))
train_dataloader = dict(batch_size=64)
optim_wrapper = dict(
    optimizer=dict(_delete_=True, type='Adam', lr=1e-4), paramwise_cfg=None, clip_grad=None
)
train_cfg = dict(max_epochs=300)
param_scheduler = [dict(type='CosineAnnealingLR', end=300, convert_to_iter_based=True)]
default_hooks = dict(checkpoint=dict(interval=10))
auto_scale_lr = dict(base_batch_size=64)
