"""Reading Swin checkpoints of any origin into the encoder."""

from mmringmo.weights.load import load_encoder

__all__ = ['load_encoder']
