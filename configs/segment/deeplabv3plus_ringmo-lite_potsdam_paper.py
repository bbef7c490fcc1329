# The paper's optimiser and 80,000 iterations. The loss and the decay are mmseg's, which it follows.
_base_ = ['deeplabv3plus_ringmo-lite_potsdam.py']

model = dict(decode_head=dict(loss_decode=[dict(type='CrossEntropyLoss', avg_non_ignore=True)]))
optim_wrapper = dict(
    optimizer=dict(type='SGD', lr=5e-4, momentum=0.99, weight_decay=1e-4), paramwise_cfg=None
)
param_scheduler = [dict(type='PolyLR', power=0.9, eta_min=1e-4, by_epoch=False, begin=0, end=80000)]
