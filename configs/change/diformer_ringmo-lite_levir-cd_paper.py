# The paper's learning rate and weight decay for all parameters, and its 200 epochs.
_base_ = ['diformer_ringmo-lite_levir-cd.py']

model = dict(decode_head=dict(loss_decode=[dict(type='CrossEntropyLoss', avg_non_ignore=True)]))
optim_wrapper = dict(optimizer=dict(type='AdamW', lr=1e-4, weight_decay=0.01), paramwise_cfg=None)
param_scheduler = [
    dict(type='PolyLR', power=1.0, eta_min=0, begin=0, end=200, convert_to_iter_based=True)
]
