"""A download or a user's own data -> the folder that the datasets read. Needs no torch."""

from mmringmo.prepare.run import prepare

__all__ = ['prepare']
