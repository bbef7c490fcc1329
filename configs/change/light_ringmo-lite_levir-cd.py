# mmseg's Semantic FPN head on the differences, in place of the DiFormer-style one.
_base_ = ['../_base_/change.py']

model = dict(decode_head=dict(type='FPNHead', feature_strides=(4, 8, 16, 32), channels=128))
