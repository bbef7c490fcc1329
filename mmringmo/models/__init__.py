"""The encoder and what is built on it. Heads that need a toolbox are imported on first use."""

from mmringmo.models.fdmim import FDMIM
from mmringmo.models.ringmo_lite import RingMoLite

__all__ = ['FDMIM', 'RingMoLite']
