"""Child processes that start warm: importing the toolboxes takes longer than a small run."""

import gc
import multiprocessing
import os
import pickle
import socket
import tempfile
import traceback
from unittest.mock import patch

import pytest
import torch

PATIENCE = 600  # seconds, after which a child counts as hung
LOOPBACK = {'MASTER_ADDR': '127.0.0.1', 'GLOO_SOCKET_IFNAME': 'lo'}


class Fork:
    """Calls `function` in a child process, with these environment variables."""

    def __init__(self, function, **variables):
        if torch.cuda.is_available():
            pytest.skip('CUDA does not survive a fork: run this with CUDA_VISIBLE_DEVICES=')
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        context = multiprocessing.get_context('fork')
        self.process = context.Process(target=self._run, args=(function, variables))
        self.process.start()

    def _run(self, function, variables):
        os.environ.update(variables)
        gc.freeze()
        torch.set_num_threads(1)  # nor does OpenMP's pool
        # Laying out the config and describing the machine for the log take most of a small run.
        patch('yapf.yapflib.yapf_api.FormatCode', lambda text, **_: (text, False)).start()
        patch('mmengine.runner.runner.collect_env', dict).start()
        try:
            outcome = function(), None
        except BaseException:
            outcome = None, traceback.format_exc()
        pickle.dump(outcome, self.file)
        self.file.flush()

    def result(self):
        """What the function returned, or minus the number of the signal that ended it."""
        self.process.join(PATIENCE)
        if self.process.is_alive():
            self.process.kill()
            pytest.fail('the child hangs')
        with self.file:
            if self.process.exitcode:
                return self.process.exitcode
            self.file.seek(0)
            value, error = pickle.load(self.file)
        assert error is None, error
        return value


def free_port():
    with socket.socket() as probe:
        probe.bind(('127.0.0.1', 0))
        return str(probe.getsockname()[1])


def on_two_ranks(function):
    """The results of `function` in two processes that look as if torchrun had started them."""
    shared = dict(LOOPBACK, MASTER_PORT=free_port(), WORLD_SIZE='2')
    ranks = [Fork(function, RANK=rank, LOCAL_RANK=rank, **shared) for rank in '01']
    try:
        return [rank.result() for rank in ranks]
    finally:
        for rank in ranks:
            rank.process.kill()
