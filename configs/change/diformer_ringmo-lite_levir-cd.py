_base_ = ['../_base_/change.py']

model = dict(decode_head=dict(type='mmringmo.DiFormerHead', num_heads=(3, 6, 12, 24)))
