"""The grid that all kernels use: `lanes` x `groups` programs, each looping over many tiles.

A lane is a head or a block of channels. A program keeps to one, so it reads that lane's parameters
once and sums their gradients in registers. Neighbouring programs take the lanes of the same tile,
which share cache lines.
"""

from functools import cache

import torch
import triton
import triton.language as tl

_PROGRAMS_PER_MULTIPROCESSOR = 8
_INTERPRETED_PROGRAMS = 8


@cache
def _programs(device: torch.device) -> int:
    if device.type != 'cuda':
        return _INTERPRETED_PROGRAMS
    multiprocessors = torch.cuda.get_device_properties(device).multi_processor_count
    return _PROGRAMS_PER_MULTIPROCESSOR * multiprocessors


def count_groups(tiles: int, lanes: int, device: torch.device) -> int:
    """Enough groups of programs to fill the device, and none without a tile."""
    return max(1, min(tiles, _programs(device) // lanes))


@triton.jit
def place(LANES: tl.constexpr):
    """This program's lane, its group, and the number of groups."""
    program = tl.program_id(0)
    return program % LANES, program // LANES, tl.num_programs(0) // LANES
