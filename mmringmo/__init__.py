"""RingMo-lite, a light remote-sensing encoder, and its FD-MIM pretraining, for OpenMMLab."""

__version__ = '0.1.0'
