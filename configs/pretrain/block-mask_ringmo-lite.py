# Ablation: plain block masking.
_base_ = 'fdmim_ringmo-lite.py'

model = dict(corruption=dict(frequency_filter=False, pixel_ratio=1.0))
