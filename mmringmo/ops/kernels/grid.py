# mypy: allow-untyped-defs, allow-incomplete-defs
"""The grid that all kernels use: `lanes` x `groups` programs, each looping over many tiles.

A lane is a head or a block of channels. A program keeps to one, so it reads that lane's parameters
once and sums their gradients in registers. Neighbouring programs take the lanes of the same tile,
which share cache lines.
"""

from functools import cache

import torch
import triton
import triton.language as tl


@cache
def _multiprocessors(device: torch.device) -> int:
    if device.type != 'cuda':
        return 2  # few, so that the interpreter runs the loops too
    return torch.cuda.get_device_properties(device).multi_processor_count


def count_groups(tiles: int, lanes: int, device: torch.device, resident: int) -> int:
    """Enough groups to fill the device once, and none without a tile.

    Args:
        resident: How many of the kernel's programs fit the registers of one multiprocessor.
    """
    return max(1, min(tiles, resident * _multiprocessors(device) // lanes))


@triton.jit
def place(LANES: tl.constexpr):
    """This program's lane, its group, and the number of groups."""
    program = tl.program_id(0)
    return program % LANES, program // LANES, tl.num_programs(0) // LANES
