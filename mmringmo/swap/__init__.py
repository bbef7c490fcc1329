"""Putting the encoder into any mm config."""

from mmringmo.swap.refusals import DoesNotBuild, DoesNotFit, NotPlain, Refusal
from mmringmo.swap.run import Swap, swap

__all__ = ['DoesNotBuild', 'DoesNotFit', 'NotPlain', 'Refusal', 'Swap', 'swap']
