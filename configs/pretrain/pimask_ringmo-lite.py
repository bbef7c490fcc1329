# Ablation: RingMo's PIMask, which is FD-MIM without the frequency filter.
_base_ = 'fdmim_ringmo-lite.py'

model = dict(corruption=dict(frequency_filter=False))
