"""The processes of a distributed run, as torchrun, Slurm or MPI started them."""

import atexit
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from unittest.mock import patch

import torch
from mmengine import Config
from mmengine.device import get_device
from mmengine.dist import all_gather_object, init_dist, is_distributed

from mmringmo.errors import UserError

# Launcher -> the program that starts the processes, and the variable in which it counts them.
_LAUNCHERS = {
    'pytorch': ('torchrun', 'WORLD_SIZE'),
    'slurm': ('srun', 'SLURM_NTASKS'),
    'mpi': ('mpirun', 'OMPI_COMM_WORLD_SIZE'),
}


def processes(cfg: Config) -> int:
    """How many there are, before they have been joined."""
    if (launcher := cfg.get('launcher', 'none')) == 'none':
        return 1
    program, variable = _LAUNCHERS[launcher]
    if variable not in os.environ:
        raise UserError(
            f'--launcher {launcher} is for processes that {program} started ({variable} is not '
            f'set): start it with {program} or mim, or leave the option out'
        )
    return int(os.environ[variable])


def join_processes(cfg: Config) -> None:
    """Join them into a group, as the runner would, but on a CPU too."""
    if is_distributed():
        return
    if cfg.get('launcher', 'none') == 'none':
        if 'TORCHELASTIC_RUN_ID' in os.environ and os.environ.get('WORLD_SIZE', '1') != '1':
            raise UserError('each process of torchrun would run alone: add `--launcher pytorch`')
        return
    settings = dict(cfg.get('env_cfg', {}).get('dist_cfg', {}))
    if on_cpu := get_device() == 'cpu':
        settings['backend'] = 'gloo'
    with patch('torch.cuda.set_device') if on_cpu else nullcontext():  # mmengine always calls it
        init_dist(cfg.launcher, **settings)
    atexit.register(torch.distributed.destroy_process_group)


@contextmanager
def failing_together() -> Iterator[None]:
    """A UserError in any process is raised in all, so that none is left waiting for the rest."""
    error = None
    try:
        yield
    except UserError as caught:
        error = caught
    messages = all_gather_object(error and str(error))
    if message := next(filter(None, messages), None):
        raise error or UserError(message)
