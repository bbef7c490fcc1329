"""Triton reads TRITON_INTERPRET when it is imported, so the interpreter gets its own process."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch


@pytest.mark.skipif(torch.cuda.is_available(), reason='test_kernels.py runs on the GPU')
def test_kernels_pass_in_the_interpreter():
    pytest.importorskip('triton', minversion='3.6')
    done = subprocess.run(
        [sys.executable, '-m', 'pytest', '-q', Path(__file__).with_name('test_kernels.py')],
        env={**os.environ, 'TRITON_INTERPRET': '1'},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
